#include <algorithm>
#include <cstdlib>

#include "aclnnop/aclnn_trans_quant_param.h"
#include "aclnnop/aclnn_trans_quant_param_v2.h"
#include "aclnnop/aclnn_trans_quant_param_v3.h"
#include "frontends/acl/executors.hpp"
#include "kernels/scale_pack/operator.hpp"
#include "model/numbers/scale_word.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

constexpr std::uint64_t max_host_scales = 1 << 28;

Executor plan_packing(In scale, In offset, std::int64_t round_mode, In out) {
    Executor planned = plan_call(scale_pack_operator(),
                                 {{scale_pack::scale, scale}, {scale_pack::offset, offset}, {scale_pack::out, out}},
                                 Values().set(scale_pack::round_mode, round_mode));
    planned.argument(scale_pack::out).callers->dtype = ACL_UINT64;  // as the vendor's does
    return planned;
}

}  // namespace

aclnnStatus aclnnTransQuantParam(const float* scales, uint64_t scale_count, const float* offsets, uint64_t offset_count,
                                 uint64_t** result, uint64_t* result_count) {
    return operator_call(__func__, [&] {
        if (scales == nullptr || scale_count == 0 || scale_count > max_host_scales)
            throw InputError("scaleArray must have from 1 to {} scales", max_host_scales);
        if ((offsets == nullptr) != (offset_count == 0) || offset_count > max_host_scales)
            throw InputError("offsetArray and offsetSize disagree: pass null with 0");
        uint64_t*& array = required(result, "quantParam", ACLNN_ERR_PARAM_NULLPTR);
        const std::vector<std::uint64_t> words =
            pack_scales(Packer::host, {scales, scale_count}, {offsets, offset_count});
        required(result_count, "quantParamSize", ACLNN_ERR_PARAM_NULLPTR) = words.size();
        array = static_cast<uint64_t*>(std::malloc(words.size() * sizeof(uint64_t)));
        if (array == nullptr) throw std::bad_alloc();
        std::ranges::copy(words, array);
    });
}

aclnnStatus aclnnTransQuantParamV2GetWorkspaceSize(In scale, In offset, In out, uint64_t* size,
                                                   aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_packing(scale, offset, 0, out); });
}

aclnnStatus aclnnTransQuantParamV3GetWorkspaceSize(In scale, In offset, int64_t round_mode, In out, uint64_t* size,
                                                   aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_packing(scale, offset, round_mode, out); });
}

CUBESIM_SECOND_PHASE(aclnnTransQuantParamV2)
CUBESIM_SECOND_PHASE(aclnnTransQuantParamV3)
