#include "frontends/acl/tensor_argument.hpp"

#include <algorithm>

#include "base/tensor.hpp"
#include "frontends/acl/device_memory.hpp"

namespace cubesim::acl {
namespace {

constexpr double farthest_element = 1e15;

}  // namespace

TensorArgument::TensorArgument(const aclTensor* handle, const char* name, bool optional) : name_(name) {
    if (optional && handle == nullptr) return;
    live_ = tensors().at(handle, name);
    view = *live_;
    require_sane(view.shape, name);
    require_sane(view.storage_shape, name);
}

std::byte* TensorArgument::storage(Bytes bytes) const {
    if (live_->data == nullptr)
        throw Failure(ACLNN_ERR_PARAM_NULLPTR, "{} has no memory: give it some with aclSetRawTensorAddr", name_);
    if (view.offset < 0 || view.offset > farthest_element)
        throw InputError("{} has an offset of {}", name_, view.offset);
    const Bytes before = view.offset * view.element_bytes();
    return device_bytes(live_->data, before + bytes, name_) + before;
}

std::byte* TensorArgument::extent() const {
    double last = 0;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        const double reach = static_cast<double>(view.shape[axis] - 1) * view.strides[axis];
        if (reach < 0 || reach > farthest_element)
            throw InputError("{} has strides {}, which must be 0 or more and stay within its memory", name_,
                             shape_text(view.strides));
        last += reach;
    }
    return storage(static_cast<Bytes>(std::min(last + 1, farthest_element)) * view.element_bytes());
}

std::byte* TensorArgument::read(ByteBuffer& spare) const {
    if (!live_ || element_count(view.shape) == 0) return nullptr;
    std::byte* start = extent();
    if (view.is_contiguous()) return start;
    spare = ByteBuffer(element_count(view.shape) * view.element_bytes());
    gather_strided(spare.data(), start, view.shape, view.strides, view.element_bytes());
    return spare.data();
}

void TensorArgument::write(const std::function<void(std::byte*)>& produce) const {
    std::byte* start = extent();
    if (view.is_contiguous()) return produce(start);
    const ByteBuffer dense(element_count(view.shape) * view.element_bytes());
    produce(dense.data());
    scatter_strided(start, dense.data(), view.shape, view.strides, view.element_bytes());
}

}  // namespace cubesim::acl
