#include "aclnnop/aclnn_grouped_matmul.h"
#include "aclnnop/aclnn_grouped_matmul_v2.h"
#include "aclnnop/aclnn_grouped_matmul_v3.h"
#include "aclnnop/aclnn_grouped_matmul_v4.h"
#include "aclnnop/aclnn_grouped_matmul_v5.h"
#include "aclnnop/aclnn_grouped_matmul_weight_nz.h"
#include "frontends/acl/executors.hpp"
#include "kernels/grouped_matmul/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

namespace gm = grouped_matmul;

/// Frameworks also leave an argument out by passing one tensor of shape (0).
GivenTensor optional_tensor(const TensorSlot& slot, List handle) {
    const GivenTensor given = sole_tensor(slot, handle);
    const bool is_empty = given.handle != nullptr && tensors().at(given.handle, slot.api_name)->shape == Shape{0};
    return is_empty ? GivenTensor{slot, nullptr} : given;
}

/// Beside a weight for each expert, each also has its own scale and bias.
GivenTensor by_expert(const TensorSlot& slot, List handle, bool has_lists) {
    const std::vector<In> members = tensors_in(slot, handle);
    require_valid(has_lists || members.size() <= 1, "rule G14", "{} is a list of {} tensors, but weight is one stack",
                  slot.api_name, members.size());
    const bool is_absent = members.size() <= 1 && optional_tensor(slot, handle).handle == nullptr;
    return has_lists && !is_absent ? GivenTensor{slot, nullptr, members} : optional_tensor(slot, handle);
}

/// The lists that every entry point starts with.
struct GroupedOperands {
    List x, weight, bias, scale, offset, antiquant_scale, antiquant_offset;
};

struct GroupedModes {
    int64_t split_item = 0, group_type = 0, list_type = 0, act_type = 0;
    const aclIntArray* tuning = nullptr;
    bool weight_nz = false;
};

struct SinceV4 {
    List token_scale, activation_input, activation_scale, activation_offset, activation_out, scale_out;
};

struct GroupedArguments : GroupedOperands {
    In group_list = nullptr;
    GroupedModes modes;
    List out = nullptr;
    std::optional<SinceV4> since_v4;
    const aclIntArray* host_list = nullptr;  ///< in place of `group_list`, before V3
};

Values attributes_of(const GroupedArguments& given, bool has_lists) {
    Values attributes;
    attributes.set(gm::weight_nz_api, given.modes.weight_nz).set(gm::split_item, given.modes.split_item);
    attributes.set(gm::group_type, given.modes.group_type).set(gm::group_list_type, given.modes.list_type);
    attributes.set(gm::act_type, given.modes.act_type).set(gm::tensor_lists, has_lists);
    if (given.modes.tuning != nullptr)
        attributes.set(gm::tuning_config, *int_arrays().at(given.modes.tuning, "tuningConfig"));
    if (given.host_list != nullptr)
        attributes.set(gm::list_on_host, true).set(gm::list_entries, *int_arrays().at(given.host_list, "groupList"));
    return attributes;
}

Executor plan_grouped(const GroupedArguments& given) {
    const std::vector<In> weights = tensors_in(gm::x2, given.weight);
    const bool has_lists = weights.size() > 1;
    std::vector<GivenTensor> tensors{
        sole_tensor(gm::x1, given.x),
        has_lists ? GivenTensor{gm::x2, nullptr, weights} : sole_tensor(gm::x2, given.weight),
        by_expert(gm::bias, given.bias, has_lists),
        by_expert(gm::x2_scale, given.scale, has_lists),
        optional_tensor(gm::offset, given.offset),
        optional_tensor(gm::antiquant_scale, given.antiquant_scale),
        optional_tensor(gm::antiquant_offset, given.antiquant_offset)};
    if (!given.since_v4) {
        if (given.host_list == nullptr) tensors.push_back({gm::group_list, given.group_list});
        tensors.push_back(sole_tensor(gm::out, given.out));
    } else {
        tensors.insert(tensors.end(), {optional_tensor(gm::x1_scale, given.since_v4->token_scale),
                                       {gm::group_list, given.group_list},
                                       optional_tensor(gm::activation_input, given.since_v4->activation_input),
                                       optional_tensor(gm::activation_quant_scale, given.since_v4->activation_scale),
                                       optional_tensor(gm::activation_quant_offset, given.since_v4->activation_offset),
                                       sole_tensor(gm::out, given.out),
                                       optional_tensor(gm::activation_out, given.since_v4->activation_out),
                                       optional_tensor(gm::quant_scale_out, given.since_v4->scale_out)});
    }
    return plan_call(grouped_matmul_operator(), tensors, attributes_of(given, has_lists));
}

}  // namespace

aclnnStatus aclnnGroupedMatmulGetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                               List antiquant_scale, List antiquant_offset,
                                               const aclIntArray* group_list, int64_t split_item, List out,
                                               uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        const int64_t group_type = tensors_in(gm::x2, weight).size() > 1 ? 0 : -1;  // one weight means no groups
        return plan_grouped({{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
                             nullptr,
                             {split_item, group_type},
                             out,
                             {},
                             group_list});
    });
}

aclnnStatus aclnnGroupedMatmulV2GetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                 List antiquant_scale, List antiquant_offset,
                                                 const aclIntArray* group_list, int64_t split_item, int64_t group_type,
                                                 List out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_grouped({{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
                             nullptr,
                             {split_item, group_type},
                             out,
                             {},
                             group_list});
    });
}

aclnnStatus aclnnGroupedMatmulV3GetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                 List antiquant_scale, List antiquant_offset, In group_list,
                                                 int64_t split_item, int64_t group_type, List out, uint64_t* size,
                                                 aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_grouped({{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
                             group_list,
                             {split_item, group_type},
                             out});
    });
}

aclnnStatus aclnnGroupedMatmulV4GetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                 List antiquant_scale, List antiquant_offset, List token_scale,
                                                 In group_list, List activation_input, List activation_scale,
                                                 List activation_offset, int64_t split_item, int64_t group_type,
                                                 int64_t list_type, int64_t act_type, aclTensorList* out,
                                                 aclTensorList* activation_out, aclTensorList* scale_out,
                                                 uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_grouped(
            {{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
             group_list,
             {split_item, group_type, list_type, act_type, nullptr},
             out,
             SinceV4{token_scale, activation_input, activation_scale, activation_offset, activation_out, scale_out}});
    });
}

aclnnStatus aclnnGroupedMatmulV5GetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                 List antiquant_scale, List antiquant_offset, List token_scale,
                                                 In group_list, List activation_input, List activation_scale,
                                                 List activation_offset, int64_t split_item, int64_t group_type,
                                                 int64_t list_type, int64_t act_type, aclIntArray* tuning,
                                                 aclTensorList* out, aclTensorList* activation_out,
                                                 aclTensorList* scale_out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_grouped(
            {{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
             group_list,
             {split_item, group_type, list_type, act_type, tuning},
             out,
             SinceV4{token_scale, activation_input, activation_scale, activation_offset, activation_out, scale_out}});
    });
}

aclnnStatus aclnnGroupedMatmulWeightNzGetWorkspaceSize(List x, List weight, List bias, List scale, List offset,
                                                       List antiquant_scale, List antiquant_offset, List token_scale,
                                                       In group_list, List activation_input, List activation_scale,
                                                       List activation_offset, int64_t split_item, int64_t group_type,
                                                       int64_t list_type, int64_t act_type, aclIntArray* tuning,
                                                       int64_t /*quant_group_size*/, aclTensorList* out,
                                                       aclTensorList* activation_out, aclTensorList* scale_out,
                                                       uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_grouped(
            {{x, weight, bias, scale, offset, antiquant_scale, antiquant_offset},
             group_list,
             {split_item, group_type, list_type, act_type, tuning, true},
             out,
             SinceV4{token_scale, activation_input, activation_scale, activation_offset, activation_out, scale_out}});
    });
}

CUBESIM_SECOND_PHASE(aclnnGroupedMatmul)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulV2)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulV3)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulV4)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulV5)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulWeightNz)
