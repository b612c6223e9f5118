// The MMADs that add to one block of L0C, put off until something reads it. Integer sums do not depend on their order,
// so these become one deep product.
#pragma once

#include <optional>
#include <vector>

#include "model/host/panel_product.hpp"
#include "model/units/core_state.hpp"

namespace cubesim {

class DeferredProduct {
public:
    explicit DeferredProduct(PanelCache& panels) : panels_(panels) {}

    /// Without `a`, that operand is copied from L0A. Returns false if a sum could saturate, and leaves the MMAD undone.
    bool defer(const Mmad& op, const std::optional<OperandView>& a, const OperandView& b, CoreState& core);

    /// Brings up to date the sums that an instruction is about to touch. `bound_for` is where it will store them.
    void prepare(const Access& access, CoreState& core, const HostRows& bound_for = {});
    void settle(CoreState& core, const HostRows& bound_for = {});

private:
    bool is_continued_by(const Mmad& op) const;
    OperandView copy_of_a(const Mmad& op, CoreState& core);

    PanelCache& panels_;
    Mmad first_;  ///< counts only while there are terms
    std::vector<ProductTerm> terms_;
    OperandView last_b_;
    std::int64_t bound_ = 0;  ///< on the sums' magnitude
    ByteBuffer copies_;       ///< of A
    Bytes copied_ = 0;
};

}  // namespace cubesim
