#include "frontends/acl/executors.hpp"

#include <algorithm>

namespace cubesim::acl {
namespace {

Handles<Executor>& executors() {
    return immortal<Handles<Executor>>("executor: a launch spends it, unless aclSetAclOpExecutorRepeatable came first",
                                       ACLNN_ERR_INNER_NULLPTR, ACLNN_ERR_PARAM_INVALID);
}

/// The argument that a fresh descriptor stands for. Programs count either every tensor parameter or only those that
/// they passed, so whichever of the two fits the descriptor is taken.
TensorArgument& argument_numbered(std::vector<TensorArgument*> numbered, std::size_t index, const Descriptor& fresh) {
    const auto fits = [&] {
        return index < numbered.size() && numbered[index]->callers &&
               numbered[index]->view.element_bytes() == fresh.element_bytes() &&
               approximate_count(numbered[index]->view.shape) == approximate_count(fresh.shape);
    };
    const std::string_view name = numbered[index]->slot.api_name;
    if (!fits()) std::erase_if(numbered, [](const TensorArgument* argument) { return !argument->callers; });
    if (!fits()) {
        throw InputError(
            "index {} is {}, which was not planned with a tensor of this size and type: check the index, or "
            "call the first phase again",
            index, name);
    }
    return *numbered[index];
}

/// `kind` says which of the parameters the index counts; with none it counts all.
aclnnStatus rebind(const char* function, std::optional<TensorSlot::Kind> kind, aclOpExecutor* handle, std::size_t index,
                   aclTensor* tensor, void* address) {
    return operator_call(function, [&] {
        Executor& executor = *executors().at(handle, "executor");
        if (tensor == nullptr) throw DeviceError(ACLNN_ERR_INNER_NULLPTR, "tensor is required, but is null");
        const std::shared_ptr<Descriptor> descriptor = tensors().at(tensor, "tensor");
        std::vector<TensorArgument*> numbered;
        for (TensorArgument& argument : executor.arguments) {
            const bool is_written = std::ranges::any_of(executor.plan().uses, [&](const TensorUse& use) {
                return use.slot.is_output() && use.slot.api_name == argument.slot.api_name;
            });
            if (!kind || argument.slot.kind == kind || (kind == TensorSlot::Kind::output && is_written))
                numbered.push_back(&argument);
        }
        if (index >= numbered.size()) {
            throw InputError(
                "index is {}, but the operator has {} such tensors: count them from 0, in the order of its "
                "first phase's parameters",
                index, numbered.size());
        }
        if (std::ranges::count(executor.arguments, descriptor, &TensorArgument::callers) == 0)
            argument_numbered(numbered, index, *descriptor).callers = descriptor;
        descriptor->data = address;
    });
}

}  // namespace

const TensorArgument& Executor::argument(const TensorSlot& slot) const {
    const auto found = std::ranges::find(arguments, slot.api_name, [](const auto& each) { return each.slot.api_name; });
    return arguments.at(found - arguments.begin());
}

Executor plan_call(const Operator& op, const std::vector<GivenTensor>& given, Values attributes) {
    Executor executor{{&op, {{}, std::move(attributes)}}};
    for (const auto& [slot, handle] : given) {
        TensorArgument& argument = executor.arguments.emplace_back(TensorArgument{slot});
        if (handle == nullptr) continue;
        argument.callers = tensors().at(handle, slot.api_name);
        argument.view = *argument.callers;
        executor.call.tensors.set(slot, argument.view.description());
    }
    executor.planned = session().plan(op, executor.call);
    for (const TensorUse& use : executor.plan().uses) {
        if (use.slot.is_output() && use.format == Format::nz)
            executor.argument(use.slot).callers->is_conversion_target = true;
    }
    return executor;
}

aclnnStatus first_phase(const char* function, uint64_t* workspace_size, aclOpExecutor** executor,
                        const std::function<Executor()>& plan) {
    return operator_call(function, [&] {
        required(workspace_size, "workspaceSize", ACLNN_ERR_PARAM_NULLPTR) = 0;
        required(executor, "executor", ACLNN_ERR_PARAM_NULLPTR) = nullptr;
        Executor planned = plan();
        *workspace_size = planned.plan().workspace_bytes;
        *executor = static_cast<aclOpExecutor*>(executors().add(std::move(planned)));
    });
}

aclnnStatus second_phase(const char* function, void* workspace, uint64_t workspace_size, aclOpExecutor* handle,
                         aclrtStream stream) {
    return operator_call(function, [&] {
        if (handle == nullptr)
            throw DeviceError(ACLNN_ERR_PARAM_NULLPTR, "executor is null: did the first phase fail?");
        if (workspace == nullptr && workspace_size > 0)
            throw DeviceError(ACLNN_ERR_PARAM_NULLPTR, "workspace is null, but workspaceSize is {}", workspace_size);
        const std::shared_ptr<Executor> executor = executors().at(handle, "executor");
        if (!executor->repeatable) executors().remove(handle, "executor");
        ByName<DeviceTensor> tensors;
        for (const auto& [slot, callers, view] : executor->arguments) {
            if (callers)
                tensors.set(slot.api_name,
                            {view.description(), view.offset, callers->data, callers->is_conversion_target});
        }
        require_open();
        launch(*executor, tensors, workspace, workspace_size, runtime().stream(stream));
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

#define REBIND(name, kind)                                                                      \
    aclnnStatus name(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* address) { \
        return rebind(__func__, kind, executor, index, tensor, address);                        \
    }

REBIND(aclSetInputTensorAddr, cubesim::TensorSlot::Kind::input)
REBIND(AclSetInputTensorAddr, cubesim::TensorSlot::Kind::input)
REBIND(aclSetOutputTensorAddr, cubesim::TensorSlot::Kind::output)
REBIND(AclSetOutputTensorAddr, cubesim::TensorSlot::Kind::output)
REBIND(aclSetTensorAddr, std::nullopt)
REBIND(AclSetTensorAddr, std::nullopt)
