#include "model/run/deferring_core.hpp"

#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// What an instruction reads first.
Access first_access_of(const auto& op) {
    std::optional<Access> first;
    op.accesses([&](const Access& access) { first = first.value_or(access); });
    return *first;
}

}  // namespace

DeferringCore::DeferringCore(ChipState& chip, InputLayouts& inputs, CoreKind kind)
    : core_(chip, kind),
      inputs_(inputs),
      l0a_(Space::l0a, chip.soc, kind),
      l0b_(Space::l0b, chip.soc, kind),
      product_(inputs.panels()) {}

void DeferringCore::run(const Instruction& instruction) {
    std::visit(
        [this]<class Op>(const Op& op) {
            if (this->defer(op)) return;
            if constexpr (std::is_same_v<Op, Fixpipe>)
                product_.prepare(source_of(op), core_, {core_.at(op.dst), op.m, target_of(op).bytes, op.pitch});
            constexpr bool stays_in_ub = std::is_same_v<Op, VectorOp>;
            if constexpr (!stays_in_ub) for_each_access(op, [this](const Access& access) { prepare(access); });
            execute(op, core_);
        },
        instruction);
}

void DeferringCore::settle() {
    product_.settle(core_);
    l0a_.settle(core_);
    l0b_.settle(core_);
    l1_.settle(core_);
}

bool DeferringCore::defer(const Copy& op) {
    const std::optional<HostRows> source = inputs_.input_rows(op);
    if (!source) return false;
    l1_.defer({{"dst", Use::write, op.dst, op.bytes, op.bursts, op.bursts > 1 ? op.dst_pitch : op.bytes}, *source},
              core_);
    return true;
}

bool DeferringCore::defer(const Nd2Nz& op) {
    const std::optional<HostRows> source = inputs_.input_rows(op);
    if (!source || !op.has_dense_strips()) return false;
    l1_.defer({target_of(op), *source}, core_);
    return true;
}

template <class Load>
bool DeferringCore::defer_l0_load(const Load& op, Space space) {
    const InputLoad* load = l1_.latest_load_under(first_access_of(op));
    return load != nullptr && (space == Space::l0a ? l0a_ : l0b_).defer(op, *load, core_);
}

bool DeferringCore::defer(const Mmad& op) {
    const bool ends_inside_a_byte = op.operands == DType::int4 && op.k % 2 != 0;
    if (is_float(op.operands) || ends_inside_a_byte) return false;
    const std::optional<OperandView> b = l0b_.operand_of(op);
    if (!b) return false;
    const std::optional<OperandView> a = l0a_.operand_of(op);
    if (!a) l0a_.prepare(first_access_of(op), core_);
    return product_.defer(op, a, *b, core_);
}

void DeferringCore::prepare(const Access& access) {
    switch (access.start.space) {
        case Space::gm: return inputs_.require_own_format(access.start.region);
        case Space::l1: return l1_.prepare(access, core_);
        case Space::l0a: return l0a_.prepare(access, core_);
        case Space::l0b: return l0b_.prepare(access, core_);
        case Space::l0c: return product_.prepare(access, core_);
        default: return;
    }
}

}  // namespace cubesim
