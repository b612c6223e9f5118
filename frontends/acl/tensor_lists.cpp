#include "frontends/acl/descriptors.hpp"

namespace cubesim::acl {
namespace {

constexpr std::uint64_t longest_tensor_list = 1 << 20;

using SetAddress = aclnnStatus (*)(aclOpExecutor*, size_t, aclTensor*, void*);

/// A list that an operator takes has one tensor, so it is counted as that tensor would be.
aclnnStatus rebind_in_list(const char* function, SetAddress set_address, aclOpExecutor* executor, std::size_t index,
                           std::size_t place, const aclTensorList* handle, void* address) {
    const aclTensor* tensor = nullptr;
    const aclnnStatus status = operator_call(function, [&] {
        const TensorList& list = *tensor_lists().at(handle, "tensors");
        if (place >= list.size())
            throw InputError("relativeIndex is {}, but the list has {} tensors", place, list.size());
        tensor = list[place];
    });
    return status == ACLNN_SUCCESS ? set_address(executor, index, const_cast<aclTensor*>(tensor), address) : status;
}

}  // namespace

Handles<TensorList>& tensor_lists() {
    return immortal<Handles<TensorList>>("tensor list: it was destroyed, or never created", ACLNN_ERR_PARAM_NULLPTR,
                                         ACLNN_ERR_PARAM_INVALID);
}

}  // namespace cubesim::acl

using namespace cubesim::acl;

aclTensorList* aclCreateTensorList(const aclTensor* const* values, uint64_t size) {
    void* handle = nullptr;
    operator_call(__func__, [&] {
        if (values == nullptr && size > 0)
            throw cubesim::InputError("value is null, but its count is {}: pass the array, or 0", size);
        if (size > longest_tensor_list) throw cubesim::InputError("a list cannot have {} tensors", size);
        handle = tensor_lists().add({values, values + size});
    });
    return static_cast<aclTensorList*>(handle);
}

aclnnStatus aclDestroyTensorList(const aclTensorList* handle) {
    if (handle == nullptr) return ACLNN_SUCCESS;
    return operator_call(__func__, [&] {
        const std::shared_ptr<TensorList> list = tensor_lists().at(handle, "array");
        tensor_lists().remove(handle, "array");
        bool were_all_live = true;
        for (const aclTensor* tensor : *list) {
            const bool is_live = tensors().all().contains(const_cast<aclTensor*>(tensor));
            if (is_live) tensors().remove(tensor, "tensor");
            were_all_live &= is_live || tensor == nullptr;
        }
        if (!were_all_live)
            throw cubesim::InputError(
                "a tensor of the list was destroyed already: a list destroys its tensors, so leave that to it");
    });
}

aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* size) {
    return operator_call(__func__, [&] {
        required(size, "size", ACLNN_ERR_PARAM_NULLPTR) = tensor_lists().at(list, "tensorList")->size();
    });
}

aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t index, size_t place, aclTensorList* list,
                                         void* address) {
    return rebind_in_list(__func__, aclSetInputTensorAddr, executor, index, place, list, address);
}

aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t index, size_t place, aclTensorList* list,
                                          void* address) {
    return rebind_in_list(__func__, aclSetOutputTensorAddr, executor, index, place, list, address);
}

aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t index, size_t place, aclTensorList* list,
                                    void* address) {
    return rebind_in_list(__func__, aclSetTensorAddr, executor, index, place, list, address);
}
