// L0A or L0B, in which a fractal that was loaded from a deferred load need only remember its place in the input. An
// MMAD whose fractals form a rectangle there can read the input itself.
#pragma once

#include <optional>
#include <vector>

#include "model/host/panel.hpp"
#include "model/run/deferred_l1.hpp"

namespace cubesim {

class DeferredL0 {
public:
    DeferredL0(Space space, const Soc& soc, CoreKind kind);

    /// `load` is the latest under the instruction's source. Each changes nothing and returns false unless that source
    /// lies wholly within it.
    bool defer(const Load2d& op, const InputLoad& load, CoreState& core);
    bool defer(const Load3d& op, const InputLoad& load, CoreState& core);

    /// This buffer's operand of the MMAD, if it is a rectangle of an input.
    std::optional<OperandView> operand_of(const Mmad& op) const;

    /// Brings up to date the fractals that an instruction is about to read, or forgets those that it will write.
    void prepare(const Access& access, CoreState& core);
    /// Gives every fractal its bytes.
    void settle(CoreState& core);

private:
    /// An index into `sources_`, with the row and the byte of that row at which a fractal starts. They are the digits
    /// of one number, so that the fractals of a rectangle are evenly spaced.
    using Origin = std::int64_t;
    static constexpr Origin next_row = Origin{1} << 24;
    static constexpr Origin next_source = next_row << 24;
    static constexpr Origin holds_bytes = -1;

    Origin origin_of(const OperandView& source, CoreState& core);
    void make(Fractals fractal, CoreState& core);

    Space space_;
    std::vector<OperandView> sources_;
    std::vector<Origin> origins_;  ///< for each fractal
};

}  // namespace cubesim
