#include "frontends/acl/descriptors.hpp"

#include <algorithm>

#include "base/tensor.hpp"

namespace cubesim::acl {
namespace {

constexpr std::uint64_t longest_int_array = 1 << 20;
constexpr double max_tensor_elements = 1e15;

Shape copied(const int64_t* values, uint64_t size, const char* name) {
    if (values == nullptr && size > 0)
        throw InputError("{} is null, but its count is {}: pass the array, or 0", name, size);
    if (size > longest_int_array) throw InputError("{} cannot have {} entries", name, size);
    return {values, values + size};
}

bool is_sane(const Shape& shape) { return approximate_count(shape) <= max_tensor_elements; }

template <class Value>
aclnnStatus get_field(const char* function, const aclTensor* tensor, Value Descriptor::* field, Value* result) {
    return operator_call(function, [&] {
        required(result, "the address for the result", ACLNN_ERR_PARAM_NULLPTR) =
            (*tensors().at(tensor, "tensor")).*field;
    });
}

aclnnStatus get_array(const char* function, const aclTensor* tensor, Shape Descriptor::* field, int64_t** array,
                      uint64_t* size) {
    return operator_call(function, [&] { hand_out((*tensors().at(tensor, "tensor")).*field, array, size); });
}

constexpr std::uint64_t longest_tensor_list = 1 << 20;

}  // namespace

TensorDescription Descriptor::description() const {
    const DataType& type = data_type(dtype);
    return {shape, type.dtype, is_nz() ? Format::nz : Format::nd, strides, storage_shape, type.name, type.size};
}

Handles<Descriptor>& tensors() {
    return immortal<Handles<Descriptor>>("tensor: it was destroyed, or never created", ACLNN_ERR_PARAM_NULLPTR,
                                         ACLNN_ERR_PARAM_INVALID);
}
Handles<Shape>& int_arrays() {
    return immortal<Handles<Shape>>("array: it was destroyed, or never created", ACLNN_ERR_PARAM_NULLPTR,
                                    ACLNN_ERR_PARAM_INVALID);
}

void hand_out(const Shape& values, int64_t** array, uint64_t* size) {
    int64_t*& result = required(array, "the address for the array", ACLNN_ERR_PARAM_NULLPTR);
    required(size, "the address for its size", ACLNN_ERR_PARAM_NULLPTR) = values.size();
    result = new int64_t[values.size()];
    std::ranges::copy(values, result);
}

Handles<TensorList>& tensor_lists() {
    return immortal<Handles<TensorList>>("tensor list: it was destroyed, or never created", ACLNN_ERR_PARAM_NULLPTR,
                                         ACLNN_ERR_PARAM_INVALID);
}

}  // namespace cubesim::acl

using namespace cubesim::acl;

aclTensor* aclCreateTensor(const int64_t* dims, uint64_t rank, aclDataType dtype, const int64_t* strides,
                           int64_t offset, aclFormat format, const int64_t* storage_dims, uint64_t storage_rank,
                           void* data) {
    void* handle = nullptr;
    operator_call(__func__, [&] {
        Descriptor tensor{
            copied(dims, rank, "viewDims"), cubesim::Shape(rank, 1), offset, dtype, format, format, {}, data};
        if (strides != nullptr || is_sane(tensor.shape))
            tensor.strides =
                strides != nullptr ? copied(strides, rank, "stride") : cubesim::dense_strides(tensor.shape);
        const bool has_storage = storage_dims != nullptr || storage_rank > 0;
        tensor.storage_shape = has_storage ? copied(storage_dims, storage_rank, "storageDims") : tensor.shape;
        handle = tensors().add(std::move(tensor));
    });
    return static_cast<aclTensor*>(handle);
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size) {
    void* handle = nullptr;
    operator_call(__func__, [&] { handle = int_arrays().add(copied(values, size, "value")); });
    return static_cast<aclIntArray*>(handle);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
    return tensor == nullptr ? ACLNN_SUCCESS : operator_call(__func__, [&] { tensors().remove(tensor, "tensor"); });
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
    return array == nullptr ? ACLNN_SUCCESS : operator_call(__func__, [&] { int_arrays().remove(array, "array"); });
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank) {
    return get_array(__func__, tensor, &Descriptor::shape, dims, rank);
}
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank) {
    return get_array(__func__, tensor, &Descriptor::storage_shape, dims, rank);
}
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank) {
    return get_array(__func__, tensor, &Descriptor::strides, strides, rank);
}
aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
    return get_field(__func__, tensor, &Descriptor::offset, offset);
}
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
    return get_field(__func__, tensor, &Descriptor::format, format);
}
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dtype) {
    return get_field(__func__, tensor, &Descriptor::dtype, dtype);
}
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** address) {
    return get_field(__func__, tensor, &Descriptor::data, address);
}

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* address) {
    return operator_call(__func__, [&] { tensors().at(tensor, "tensor")->data = address; });
}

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
