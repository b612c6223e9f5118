#include "frontends/acl/executors.hpp"

#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_quant_matmul_v3.h"
#include "aclnnop/aclnn_quant_matmul_v4.h"
#include "aclnnop/aclnn_quant_matmul_v5.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_trans_quant_param_v2.h"
#include "aclnnop/aclnn_trans_quant_param_v3.h"
#include "frontends/acl/descriptors.hpp"
#include "frontends/acl/device_memory.hpp"

namespace cubesim::acl {
namespace {

Handles<Executor>& executors() {
    return immortal<Handles<Executor>>("executor: a launch spends it, unless aclSetAclOpExecutorRepeatable came first",
                                       ACLNN_ERR_INNER_NULLPTR, ACLNN_ERR_PARAM_INVALID);
}

aclnnStatus second_phase(const char* function, void* workspace, uint64_t workspace_size, aclOpExecutor* handle,
                         aclrtStream stream) {
    return operator_call(function, [&] {
        if (handle == nullptr) throw Failure(ACLNN_ERR_PARAM_NULLPTR, "executor is null: did the first phase fail?");
        if (workspace == nullptr && workspace_size > 0)
            throw Failure(ACLNN_ERR_PARAM_NULLPTR, "workspace is null, but workspaceSize is {}", workspace_size);
        const std::shared_ptr<Executor> executor = executors().at(handle, "executor");
        if (!executor->repeatable) executors().remove(handle, "executor");
        if (executor->workspace_bytes > 0) {
            const Bytes given = workspace_size > 0 ? allocated_bytes(workspace, "workspace") : 0;
            if (given < executor->workspace_bytes)
                complain(fmt::format("workspace has {} bytes, but the first phase asked for {}", given,
                                     executor->workspace_bytes));
        }
        executor->launch(stream_at(stream));
    });
}

aclnnStatus rebind(const char* function, aclOpExecutor* executor, aclTensor* tensor, void* address) {
    return operator_call(function, [&] {
        executors().at(executor, "executor");
        if (tensor == nullptr) throw Failure(ACLNN_ERR_INNER_NULLPTR, "tensor is required, but is null");
        tensors().at(tensor, "tensor")->data = address;
    });
}

}  // namespace

aclnnStatus first_phase(const char* function, uint64_t* workspace_size, aclOpExecutor** executor,
                        const std::function<Executor()>& plan) {
    return operator_call(function, [&] {
        required(workspace_size, "workspaceSize", ACLNN_ERR_PARAM_NULLPTR) = 0;
        required(executor, "executor", ACLNN_ERR_PARAM_NULLPTR) = nullptr;
        Executor planned = plan();
        *workspace_size = planned.workspace_bytes;
        *executor = static_cast<aclOpExecutor*>(executors().add(std::move(planned)));
    });
}

}  // namespace cubesim::acl

using namespace cubesim::acl;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
    return operator_call(__func__, [&] { executors().at(executor, "executor")->repeatable = true; });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
    return operator_call(__func__, [&] { executors().remove(executor, "executor"); });
}

// The index does not matter: these operators find a tensor by its descriptor.
#define REBIND(name)                                                                                \
    aclnnStatus name(aclOpExecutor* executor, size_t /*index*/, aclTensor* tensor, void* address) { \
        return rebind(__func__, executor, tensor, address);                                         \
    }

REBIND(aclSetInputTensorAddr)
REBIND(aclSetOutputTensorAddr)
REBIND(aclSetTensorAddr)
REBIND(AclSetInputTensorAddr)
REBIND(AclSetOutputTensorAddr)
REBIND(AclSetTensorAddr)

#define SECOND_PHASE(name)                                                                          \
    aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) { \
        return second_phase(__func__, workspace, size, executor, stream);                           \
    }

SECOND_PHASE(aclnnQuantMatmulWeightNz)
SECOND_PHASE(aclnnQuantMatmulV3)
SECOND_PHASE(aclnnQuantMatmulV4)
SECOND_PHASE(aclnnQuantMatmulV5)
SECOND_PHASE(aclnnTransMatmulWeight)
SECOND_PHASE(aclnnTransQuantParamV2)
SECOND_PHASE(aclnnTransQuantParamV3)
SECOND_PHASE(aclnnPermute)
SECOND_PHASE(aclnnNpuFormatCast)
