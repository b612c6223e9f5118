#include "frontends/acl/tensor_argument.hpp"

#include "base/tensor.hpp"
#include "frontends/acl/runtime/runtime.hpp"

namespace cubesim::acl {
namespace {

constexpr double farthest_element = 1e15;

std::optional<TensorDescription> strided_view(const Descriptor& tensor, const TensorUse& use) {
    if (use.ignores_strides || use.format == Format::nz) return std::nullopt;
    TensorDescription view = tensor.description();
    for (std::size_t place = 0; place < use.axes.size(); ++place) {
        view.shape[place] = tensor.shape[use.axes[place]];
        view.strides[place] = tensor.strides[use.axes[place]];
    }
    return view.is_contiguous() ? std::nullopt : std::optional(view);
}

/// From the view's first element to the end of its last.
Bytes extent_of(const TensorDescription& view, std::string_view name) {
    double last = 0;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        const double reach = static_cast<double>(view.shape[axis] - 1) * view.strides[axis];
        last += reach;
        if (reach < 0 || last > farthest_element)
            throw InputError("{} has strides {}, which must be 0 or more and stay within its memory", name,
                             shape_text(view.strides));
    }
    return static_cast<Bytes>(last + 1) * view.element_bytes();
}

}  // namespace

Allocation& device_allocation(const void* pointer, Bytes bytes, DeviceId device, std::string_view name) {
    Allocation* allocation = runtime().heap.find(pointer, name);
    if (allocation == nullptr || !allocation->device)
        throw Fault("{} is not device memory: allocate it with aclrtMalloc and copy the data there", name);
    if (allocation->device != device) {
        throw Fault("{} is memory of device {}, but the stream is on device {}: allocate it there and copy the data",
                    name, *allocation->device, device);
    }
    allocation->require_room(number_of(pointer), bytes, name);
    return *allocation;
}

PlacedTensor::PlacedTensor(const TensorArgument& argument, const TensorUse& use, DeviceId device)
    : argument(argument), use(use), strided_(strided_view(argument.view, use)) {
    const std::string_view name = argument.slot.api_name;
    const Descriptor& view = argument.view;
    const void* data = argument.callers->data;
    if (data == nullptr)
        throw Fault(ACLNN_ERR_PARAM_NULLPTR, "{} has no memory: give it some with aclSetRawTensorAddr", name);
    if (view.offset < 0 || view.offset > farthest_element)
        throw InputError("{} has an offset of {}", name, view.offset);

    const Bytes before = view.offset * view.element_bytes();
    allocation = &device_allocation(data, before + (strided_ ? extent_of(*strided_, name) : use.bytes()), device, name);
    const Pointer start = number_of(data) + before;
    first_ = allocation->bytes_at(start);
    if (strided_ && use.used_rows) strided_->shape.front() = *use.used_rows;
    if (use.used_bytes() == 0) return;
    ranges = strided_ ? ranges_of_view(start, strided_->shape, strided_->strides, view.element_bytes())
                      : Ranges(range_at(start, use.used_bytes()));
    if (use.slot.is_output() && static_cast<Bytes>(boost::icl::length(ranges)) < use.used_bytes()) {
        throw Fault("{} has strides {}, which put several elements in one place: give each its own", name,
                    shape_text(view.strides));
    }
}

Tensor PlacedTensor::dense() {
    if (!strided_) return {use.shape, use.dtype, {first_, static_cast<std::size_t>(use.bytes())}, nullptr, use.format};
    copy_ = ByteBuffer(std::max(use.bytes(), strided_->elements() * strided_->element_bytes()));
    if (!use.slot.is_output())
        gather_strided(copy_.data(), first_, strided_->shape, strided_->strides, strided_->element_bytes());
    return {use.shape, use.dtype, copy_.span()};
}

void PlacedTensor::write_back() const {
    if (strided_) scatter_strided(first_, copy_.data(), strided_->shape, strided_->strides, strided_->element_bytes());
}

}  // namespace cubesim::acl
