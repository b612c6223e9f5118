#include <algorithm>

#include "aclnnop/aclnn_quant_matmul_v3.h"
#include "aclnnop/aclnn_quant_matmul_v4.h"
#include "aclnnop/aclnn_quant_matmul_v5.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "frontends/acl/executors.hpp"
#include "kernels/quant_matmul/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;
namespace qm = quant_matmul;

namespace {

Executor plan_matmul_call(const std::string& api, const std::vector<GivenTensor>& given, bool transpose_x1,
                          bool transpose_x2, std::int64_t group_size = 0) {
    Executor planned = plan_call(quant_matmul_operator(), given,
                                 Values()
                                     .set(qm::api, api)
                                     .set(qm::transpose_x1, transpose_x1)
                                     .set(qm::transpose_x2, transpose_x2)
                                     .set(qm::group_size, group_size));
    // Like the vendor's, these calls leave their mark on the caller's descriptors.
    if (const TensorUse& weight = *planned.plan().use_of(qm::x2); api == "weight_nz" && !weight.axes.empty()) {
        Descriptor& callers = *planned.argument(qm::x2).callers;
        std::reverse(callers.shape.end() - 2, callers.shape.end());
        callers.strides = dense_strides(callers.shape);
    }
    if (aclDataType& dtype = planned.argument(qm::x2_scale).callers->dtype; dtype == ACL_INT64) dtype = ACL_UINT64;
    return planned;
}

}  // namespace

/// WeightNz and V5 have the same parameters.
#define FULL_MATMUL(name, api)                                                                                    \
    aclnnStatus name(In x1, In x2, In x1_scale, In x2_scale, In y_scale, In x1_offset, In x2_offset, In y_offset, \
                     In bias, bool transpose_x1, bool transpose_x2, int64_t group_size, aclTensor* out,           \
                     uint64_t* size, aclOpExecutor** executor) {                                                  \
        return first_phase(__func__, size, executor, [&] {                                                        \
            return plan_matmul_call(api,                                                                          \
                                    {{qm::x1, x1},                                                                \
                                     {qm::x2, x2},                                                                \
                                     {qm::x1_scale, x1_scale},                                                    \
                                     {qm::x2_scale, x2_scale},                                                    \
                                     {qm::y_scale, y_scale},                                                      \
                                     {qm::x1_offset, x1_offset},                                                  \
                                     {qm::x2_offset, x2_offset},                                                  \
                                     {qm::y_offset, y_offset},                                                    \
                                     {qm::bias, bias},                                                            \
                                     {qm::out, out}},                                                             \
                                    transpose_x1, transpose_x2, group_size);                                      \
        });                                                                                                       \
    }

FULL_MATMUL(aclnnQuantMatmulWeightNzGetWorkspaceSize, "weight_nz")
FULL_MATMUL(aclnnQuantMatmulV5GetWorkspaceSize, "v5")

aclnnStatus aclnnQuantMatmulV4GetWorkspaceSize(In x1, In x2, In scale, In offset, In token_scale, In bias,
                                               bool transpose_x1, bool transpose_x2, In out, uint64_t* size,
                                               aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_matmul_call("v4",
                                {{qm::x1, x1},
                                 {qm::x2, x2},
                                 {qm::x2_scale, scale},
                                 {qm::x2_offset, offset},
                                 {qm::x1_scale, token_scale},
                                 {qm::bias, bias},
                                 {qm::out, out}},
                                transpose_x1, transpose_x2);
    });
}

aclnnStatus aclnnQuantMatmulV3GetWorkspaceSize(In x1, In x2, In scale, In offset, In bias, bool transpose_x1,
                                               bool transpose_x2, In out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_matmul_call("v3",
                                {{qm::x1, x1},
                                 {qm::x2, x2},
                                 {qm::x2_scale, scale},
                                 {qm::x2_offset, offset},
                                 {qm::bias, bias},
                                 {qm::out, out}},
                                transpose_x1, transpose_x2);
    });
}

CUBESIM_SECOND_PHASE(aclnnQuantMatmulWeightNz)
CUBESIM_SECOND_PHASE(aclnnQuantMatmulV3)
CUBESIM_SECOND_PHASE(aclnnQuantMatmulV4)
CUBESIM_SECOND_PHASE(aclnnQuantMatmulV5)
