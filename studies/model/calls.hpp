// The calls that vllm-ascend makes for a projection, on rank 0. That alone adds the bias of one that is cut along k.
#pragma once

#include <optional>
#include <string_view>

#include "studies/model/routing.hpp"
#include "studies/model/serving.hpp"

namespace cubesim {

struct ServedCall {
    LaunchCall call;
    std::string_view stands_in_for;  ///< the kernel that does this work on a device, if that is not modelled

    bool operator==(const ServedCall&) const = default;
};

/// What quantizes the input of a projection outside the routed experts.
ServedCall quantizer_call(const ServedProjection& served, bool after_add_norm, Elements rows, const Serving& serving,
                          const Platform& platform);

LaunchCall dynamic_quant_call(Elements rows, Elements columns, const Serving& serving);

LaunchCall matmul_call(const ServedProjection& served, Elements rows, const Serving& serving, const Soc& soc);

constexpr std::string_view unmodelled_310p_experts =
    "the 310P runs routed experts in QuantGroupedMatmulDequant, which is not modelled";

struct ExpertCalls {
    ServedCall product;
    std::optional<ServedCall> activation;  ///< after gate and up, if that is a launch of its own
};

/// Of either projection of the routed experts.
ExpertCalls expert_calls(const ServedProjection& served, const RoutedRows& routed, const Serving& serving,
                         const Platform& platform);

}  // namespace cubesim
