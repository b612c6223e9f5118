// A core that puts off the cube's work on inputs. Loads into L1 and L0 only note where their bytes lie in the input,
// and MMADs gather into one product, which reads the input there. Any other instruction has what it touches done first.
#pragma once

#include "model/run/deferred_l0.hpp"
#include "model/run/deferred_l1.hpp"
#include "model/run/deferred_product.hpp"
#include "model/run/input_layouts.hpp"

namespace cubesim {

class DeferringCore {
public:
    DeferringCore(ChipState& chip, InputLayouts& inputs, CoreKind kind);

    /// Every later instruction finds what it would after execute().
    void run(const Instruction& instruction);

    /// Does all that was put off, for when a region is to stop being an input.
    void settle();
    /// Its L1 and L0 are up to date only after that.
    CoreState& state() { return core_; }

private:
    /// Each either deals with the instruction, or returns false and leaves it to be executed.
    bool defer(const Copy& op);
    bool defer(const Nd2Nz& op);
    bool defer(const Load2d& op) { return defer_l0_load(op, op.dst.space); }
    bool defer(const Load3d& op) { return defer_l0_load(op, op.space); }
    bool defer(const Mmad& op);
    static bool defer(const auto& /*op*/) { return false; }

    template <class Load>
    bool defer_l0_load(const Load& op, Space space);
    void prepare(const Access& access);

    CoreState core_;
    InputLayouts& inputs_;
    DeferredL1 l1_;
    DeferredL0 l0a_;
    DeferredL0 l0b_;
    DeferredProduct product_;
};

}  // namespace cubesim
