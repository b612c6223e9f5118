#include "aclnnop/aclnn_grouped_matmul_v5.h"
#include "aclnnop/aclnn_grouped_matmul_weight_nz.h"
#include "frontends/acl/executors.hpp"
#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/limits.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

namespace gm = grouped_matmul;

using List = const aclTensorList*;

/// Null if the list is null or empty, or starts with a null.
GivenTensor sole_tensor(const TensorSlot& slot, List handle) {
    if (handle == nullptr) return {slot, nullptr};
    const TensorList& list = *tensor_lists().at(handle, slot.api_name);
    if (list.empty() || list.front() == nullptr) return {slot, nullptr};
    if (std::ranges::count(list, nullptr) > 0)
        throw Refusal(Status::null_pointer, "rule G0", fmt::format("a tensor of {} is null", slot.api_name));
    require_modelled(list.size() == 1, "{} as a list of {} tensors; only lists of one are, so stack the experts",
                     slot.api_name, list.size());
    return {slot, list.front()};
}

/// Frameworks also leave an argument out by passing one tensor of shape (0).
GivenTensor optional_tensor(const TensorSlot& slot, List handle) {
    const GivenTensor given = sole_tensor(slot, handle);
    const bool is_empty = given.handle != nullptr && tensors().at(given.handle, slot.api_name)->shape == Shape{0};
    return is_empty ? GivenTensor{slot, nullptr} : given;
}

aclnnStatus plan_grouped(const char* function, bool weight_nz, List x, List weight, List bias, List scale, List offset,
                         List antiquant_scale, List antiquant_offset, List token_scale, In group_list,
                         List activation_input, List activation_scale, List activation_offset, int64_t split_item,
                         int64_t group_type, int64_t list_type, int64_t act_type, const aclIntArray* tuning, List out,
                         List activation_out, List scale_out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(function, size, executor, [&] {
        Values attributes;
        attributes.set(gm::weight_nz_api, weight_nz).set(gm::split_item, split_item).set(gm::group_type, group_type);
        attributes.set(gm::group_list_type, list_type).set(gm::act_type, act_type);
        if (tuning != nullptr) attributes.set(gm::tuning_config, *int_arrays().at(tuning, "tuningConfig"));
        return plan_call(grouped_matmul_operator(),
                         {sole_tensor(gm::x1, x),
                          sole_tensor(gm::x2, weight),
                          optional_tensor(gm::bias, bias),
                          optional_tensor(gm::x2_scale, scale),
                          optional_tensor(gm::offset, offset),
                          optional_tensor(gm::antiquant_scale, antiquant_scale),
                          optional_tensor(gm::antiquant_offset, antiquant_offset),
                          optional_tensor(gm::x1_scale, token_scale),
                          {gm::group_list, group_list},
                          optional_tensor(gm::activation_input, activation_input),
                          optional_tensor(gm::activation_quant_scale, activation_scale),
                          optional_tensor(gm::activation_quant_offset, activation_offset),
                          sole_tensor(gm::out, out),
                          optional_tensor(gm::activation_out, activation_out),
                          optional_tensor(gm::quant_scale_out, scale_out)},
                         attributes);
    });
}

}  // namespace

aclnnStatus aclnnGroupedMatmulV5GetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                 List antiquant_scale, List antiquant_offset, List token_scale,
                                                 In group_list, List activation_input, List activation_scale,
                                                 List activation_offset, int64_t split_item, int64_t group_type,
                                                 int64_t list_type, int64_t act_type, aclIntArray* tuning,
                                                 aclTensorList* out, aclTensorList* activation_out,
                                                 aclTensorList* scale_out, uint64_t* size, aclOpExecutor** executor) {
    return plan_grouped(__func__, false, x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, token_scale,
                        group_list, activation_input, activation_scale, activation_offset, split_item, group_type,
                        list_type, act_type, tuning, out, activation_out, scale_out, size, executor);
}

aclnnStatus aclnnGroupedMatmulWeightNzGetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                       List antiquant_scale, List antiquant_offset, List token_scale,
                                                       In group_list, List activation_input, List activation_scale,
                                                       List activation_offset, int64_t split_item, int64_t group_type,
                                                       int64_t list_type, int64_t act_type, aclIntArray* tuning,
                                                       int64_t /*quant_group_size*/, aclTensorList* out,
                                                       aclTensorList* activation_out, aclTensorList* scale_out,
                                                       uint64_t* size, aclOpExecutor** executor) {
    return plan_grouped(__func__, true, x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, token_scale,
                        group_list, activation_input, activation_scale, activation_offset, split_item, group_type,
                        list_type, act_type, tuning, out, activation_out, scale_out, size, executor);
}

CUBESIM_SECOND_PHASE(aclnnGroupedMatmulV5)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulWeightNz)
