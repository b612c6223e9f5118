#include "frontends/acl/executors.hpp"

#include <algorithm>

#include "kernels/limits.hpp"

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

/// `kind` says which of the parameters the index counts; with none it counts all. A list counts once, and
/// `place` is in it.
aclnnStatus rebind(const char* function, std::optional<TensorSlot::Kind> kind, aclOpExecutor* handle, std::size_t index,
                   const aclTensor* tensor, void* address, std::size_t place = 0) {
    return operator_call(function, [&] {
        Executor& executor = *executors().at(handle, "executor");
        if (tensor == nullptr) throw DeviceError(ACLNN_ERR_INNER_NULLPTR, "tensor is required, but is null");
        const std::shared_ptr<Descriptor> descriptor = tensors().at(tensor, "tensor");
        std::vector<TensorArgument*> numbered;
        for (TensorArgument& argument : executor.arguments) {
            if (argument.place > 0U) continue;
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
        if (std::ranges::count(executor.arguments, descriptor, &TensorArgument::callers) == 0) {
            const std::size_t at = &argument_numbered(numbered, index, *descriptor) - executor.arguments.data() + place;
            if (place > 0 && (at >= executor.arguments.size() || executor.arguments[at].place != place))
                throw InputError("relativeIndex is {}, but the list at index {} was planned shorter", place, index);
            executor.arguments[at].callers = descriptor;
        }
        descriptor->data = address;
    });
}

aclnnStatus rebind_in_list(const char* function, std::optional<TensorSlot::Kind> kind, aclOpExecutor* executor,
                           std::size_t index, std::size_t place, List handle, void* address) {
    In tensor = nullptr;
    const aclnnStatus status = operator_call(function, [&] {
        const TensorList& list = *tensor_lists().at(handle, "tensors");
        if (place >= list.size())
            throw InputError("relativeIndex is {}, but the list has {} tensors", place, list.size());
        tensor = list[place];
    });
    return status == ACLNN_SUCCESS ? rebind(function, kind, executor, index, tensor, address, place) : status;
}

ByName<DeviceTensor> device_tensors_of(const Executor& executor) {
    ByName<DeviceTensor> tensors;
    std::vector<DeviceTensor> members;
    for (auto each = executor.arguments.begin(); each != executor.arguments.end(); ++each) {
        const auto& [slot, callers, view, place] = *each;
        if (!callers) continue;
        members.push_back({view.description(), view.offset, callers->data, callers->is_conversion_target});
        if (each + 1 != executor.arguments.end() && each[1].place > 0U) continue;
        tensors.set(slot.api_name, place ? DeviceTensor{.members = members} : members.front());
        members.clear();
    }
    return tensors;
}

}  // namespace

std::vector<In> tensors_in(const TensorSlot& slot, List list) {
    if (list == nullptr) return {};
    const TensorList& members = *tensor_lists().at(list, slot.api_name);
    if (members.empty() || members.front() == nullptr) return {};
    if (std::ranges::count(members, nullptr) > 0)
        throw Refusal(Status::null_pointer, "rule G0", fmt::format("a tensor of {} is null", slot.api_name));
    return members;
}

GivenTensor sole_tensor(const TensorSlot& slot, List list) {
    const std::vector<In> members = tensors_in(slot, list);
    require_modelled(members.size() <= 1, "{} as a list of {} tensors; only a list of one is", slot.api_name,
                     members.size());
    return {slot, members.empty() ? nullptr : members.front()};
}

const TensorArgument& Executor::argument(const TensorSlot& slot) const {
    const auto found = std::ranges::find(arguments, slot.api_name, [](const auto& each) { return each.slot.api_name; });
    return arguments.at(found - arguments.begin());
}

Executor plan_call(const Operator& op, const std::vector<GivenTensor>& given, Values attributes) {
    Executor executor{{&op, {{}, std::move(attributes)}}};
    const auto add = [&](const TensorSlot& slot, In handle, std::optional<std::size_t> place) {
        const std::shared_ptr<Descriptor> callers = tensors().at(handle, slot.api_name);
        return executor.arguments.emplace_back(TensorArgument{slot, callers, *callers, place}).view.description();
    };
    for (const auto& [slot, handle, members] : given) {
        std::vector<TensorDescription> listed;
        listed.reserve(members.size());
        for (const In member : members) listed.push_back(add(slot, member, listed.size()));
        if (!listed.empty()) {
            executor.call.tensors.set(slot, stack_of(listed, slot.api_name));
        } else if (handle != nullptr) {
            executor.call.tensors.set(slot, add(slot, handle, std::nullopt));
        } else {
            executor.arguments.push_back({slot});
        }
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
        require_open();
        launch(*executor, device_tensors_of(*executor), workspace, workspace_size, runtime().stream(stream));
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

#define REBIND_IN_LIST(name, kind)                                                                              \
    aclnnStatus name(aclOpExecutor* executor, size_t index, size_t place, aclTensorList* list, void* address) { \
        return rebind_in_list(__func__, kind, executor, index, place, list, address);                           \
    }

REBIND_IN_LIST(aclSetDynamicInputTensorAddr, cubesim::TensorSlot::Kind::input)
REBIND_IN_LIST(aclSetDynamicOutputTensorAddr, cubesim::TensorSlot::Kind::output)
REBIND_IN_LIST(aclSetDynamicTensorAddr, std::nullopt)
