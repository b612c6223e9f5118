#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "base/files/csv.hpp"
#include "kernels/operator.hpp"

// One line for each operator: the function in its folder that returns it.
#define CUBESIM_OPERATORS(EACH)        \
    EACH(quant_matmul_operator)        \
    EACH(dynamic_quant_operator)       \
    EACH(static_quant_operator)        \
    EACH(grouped_matmul_operator)      \
    EACH(grouped_swiglu_operator)      \
    EACH(dequant_swiglu_operator)      \
    EACH(add_rms_norm_quant_operator)  \
    EACH(format_cast_operator)         \
    EACH(trans_matmul_weight_operator) \
    EACH(permute_operator)             \
    EACH(scale_pack_operator)

namespace cubesim {

#define DECLARATION(function) const Operator& function();
CUBESIM_OPERATORS(DECLARATION)
#undef DECLARATION

std::span<const Operator* const> operators() {
#define ADDRESS(function) &(function)(),
    static const std::array registered{CUBESIM_OPERATORS(ADDRESS)};
#undef ADDRESS
    return registered;
}

std::vector<TensorSlot> offered_slots() {
    std::vector<TensorSlot> slots;
    for (const Operator* op : operators()) {
        for (const TensorSlot& slot : op->slots()) {
            if (!slot.help.empty() && std::ranges::count(slots, slot.name, &TensorSlot::name) == 0)
                slots.push_back(slot);
        }
    }
    return slots;
}

const Operator& operator_named(std::string_view name) {
    const auto exact = std::ranges::find(operators(), name, &Operator::name);
    if (exact != operators().end()) return **exact;
    std::vector<std::string_view> simulated;
    for (const Operator* each : operators()) {
        if (column_key(each->name()) == column_key(name)) return *each;
        if (!each->fields().empty()) simulated.push_back(each->name());
    }
    throw InputError("there is no operator '{:.60}': use {}", name, fmt::join(simulated, ", "));
}

}  // namespace cubesim
