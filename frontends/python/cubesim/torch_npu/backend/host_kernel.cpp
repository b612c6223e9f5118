#include "host_kernel.hpp"

#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace cubesim::npu {
namespace {

bool holds_tensors(const c10::IValue& value) { return value.isTensorList() || value.isOptionalTensorList(); }

/// Calls `change` on a tensor, or on each in a list. A list is copied, since the caller may share it.
template <class Change>
void change_tensors(c10::IValue& value, const Change& change) {
    if (value.isTensor()) {
        if (value.toTensor().defined()) value = change(value.toTensor());
    } else if (holds_tensors(value) ||
               (value.isList() && !value.toListRef().empty() && holds_tensors(value.toListRef()[0]))) {
        c10::impl::GenericList list = value.toList().copy();
        for (std::size_t place = 0; place < list.size(); ++place) {
            c10::IValue element = list.extract(place);
            change_tensors(element, change);
            list.set(place, std::move(element));
        }
        value = list;
    }
}

/// One call's arguments on their way to the host, and its results on their way back.
class HostCall {
public:
    explicit HostCall(std::string_view name) : name_(name) {}
    HostCall(const HostCall&) = delete;
    HostCall& operator=(const HostCall&) = delete;

    int device() const { return device_ ? *device_ : driver->current_device(); }

    void use_device(int device, std::string_view argument) {
        if (device_ && device != device_) refuse_mixing(argument, device_at(device));
        device_ = device;
    }

    at::Tensor to_host(const at::Tensor& tensor, const HostKernel::Parameter& parameter, bool is_in_list) {
        if (!is_on_device(tensor)) {
            const bool is_scalar = tensor.dim() == 0 && !parameter.is_written;
            if (!tensor.is_cpu() || !(is_scalar || parameter.may_be_on_host))
                stray_ = {parameter.name, tensor.device()};
            return tensor;
        }
        use_device(tensor.get_device(), parameter.name);
        // Kernels tell `out=x` from another view of x by identity.
        const auto same =
            is_in_list ? views_.end()
                       : std::ranges::find_if(views_, [&](const View& view) { return view.tensor.is_same(tensor); });
        at::Tensor host = same == views_.end() ? host_view(tensor) : same->host;
        add_accesses(accesses_, parameter.name, tensor, parameter.is_written);
        views_.push_back({tensor, host, parameter.is_written});
        return host;
    }

    void enqueue() {
        if (stray_) refuse_mixing(stray_->first, stray_->second);
        driver->enqueue(device(), name_, {accesses_.data(), accesses_.size()});
        accesses_.clear();
    }

    /// A kernel may resize what it writes, even one that then fails.
    void follow_written() {
        for (const View& view : views_) {
            if (!view.is_written) continue;
            const void* const before = view.tensor.storage().data();
            follow_view(view.tensor, view.host);
            if (view.tensor.storage().data() != before) add_accesses(accesses_, "result", view.tensor, true);
        }
    }

    at::Tensor to_device(const at::Tensor& host) {
        TORCH_CHECK_NOT_IMPLEMENTED(host.layout() == c10::kStrided && !host.is_quantized() && !host.is_nested(), name_,
                                    " gives a sparse, quantized or nested tensor, which cubesim's npu does not have");
        if (!host.is_cpu()) return host;
        if (host.use_count() > 1 || host.storage().use_count() > 1) {
            for (const View& view : views_) {
                if (view.is_written && view.host.is_same(host)) return view.tensor;
            }
            for (const View& view : views_) {
                if (view.host.is_alias_of(host)) return device_tensor(host, view.tensor.storage());
            }
        }
        at::Tensor tensor = device_tensor(host, device_storage(host.storage(), device()));
        add_accesses(accesses_, "result", tensor, true);
        views_.push_back({tensor, host, false});
        return tensor;
    }

    /// New memory races with nothing so far, but later tasks may race with it.
    void enqueue_results() {
        if (!accesses_.empty()) enqueue();
    }

private:
    struct View {
        at::Tensor tensor;
        at::Tensor host;
        bool is_written;
    };

    [[noreturn]] void refuse_mixing(std::string_view argument, c10::Device other) const {
        TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two devices, ",
                    device_at(device()), " and ", other, "! (for argument ", argument, " of ", name_, ")");
    }

    std::string_view name_;
    std::optional<int> device_;
    std::optional<std::pair<std::string_view, c10::Device>> stray_;
    c10::SmallVector<View, 6> views_;
    Accesses accesses_;
};

bool is_mask(const c10::IValue& index) {
    if (!index.isTensor() || !index.toTensor().defined() || !is_on_device(index.toTensor())) return false;
    return index.toTensor().scalar_type() == c10::kBool || index.toTensor().scalar_type() == c10::kByte;
}

}  // namespace

void add_accesses(Accesses& accesses, std::string_view argument, const at::Tensor& tensor, bool writes) {
    if (tensor.numel() == 0 || tensor._is_zerotensor()) return;
    const auto element = static_cast<std::int64_t>(tensor.itemsize());
    const char* const start = static_cast<const char*>(tensor.storage().data()) + tensor.storage_offset() * element;
    if (tensor.is_non_overlapping_and_dense())
        return accesses.push_back({argument, start, tensor.numel() * element, writes});
    std::int64_t piece = 1;
    std::int64_t end = 1;
    for (std::int64_t axis = tensor.dim() - 1; axis >= 0; --axis) {
        if (tensor.stride(axis) == piece) piece *= tensor.size(axis);
        end += (tensor.size(axis) - 1) * tensor.stride(axis);
    }
    accesses.push_back({argument, start, piece * element, writes});
    if (end > piece) accesses.push_back({argument, start + (end - piece) * element, piece * element, writes});
}

HostKernel::HostKernel(const c10::OperatorHandle& op, const std::vector<std::string>& on_host)
    : name_(driver->lasting(op.schema().name())),
      depends_on_values_(op.hasTag(at::Tag::data_dependent_output) || op.hasTag(at::Tag::dynamic_output_shape)) {
    for (const c10::Argument& argument : op.schema().arguments()) {
        const auto* optional = argument.type()->castRaw<c10::OptionalType>();
        const c10::TypePtr& type = optional != nullptr ? optional->getElementType() : argument.type();
        parameters_.push_back(
            {driver->lasting(argument.name()), argument.alias_info() != nullptr && argument.alias_info()->isWrite(),
             std::ranges::count(on_host, argument.name()) > 0, type->kind() == c10::TypeKind::GeneratorType});
    }
}

bool HostKernel::makes_host_wait(c10::ArrayRef<c10::IValue> arguments) const {
    if (!depends_on_values_) return false;
    if (name_ == "aten::index") return std::ranges::any_of(arguments[1].toListRef(), is_mask);
    return name_ != "aten::repeat_interleave" || arguments[1].isNone();  // its output_size
}

void HostKernel::operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, c10::Stack* stack) const {
    const std::size_t first = stack->size() - parameters_.size();
    const bool waits = makes_host_wait(c10::ArrayRef(*stack).slice(first));
    HostCall call(name_);
    for (std::size_t place = 0; place < parameters_.size(); ++place) {
        const Parameter& parameter = parameters_[place];
        c10::IValue& argument = (*stack)[first + place];
        const bool is_list = argument.isList();
        change_tensors(argument, [&](const at::Tensor& tensor) { return call.to_host(tensor, parameter, is_list); });
        if (argument.isDevice() && argument.toDevice().type() == device_type) {
            call.use_device(index_of(argument.toDevice()), parameter.name);
            argument = c10::Device(c10::kCPU);
        }
    }
    const c10::DeviceGuard guard(device_at(call.device()));
    call.enqueue();
    if (waits) driver->wait_for_stream(driver->current_stream(call.device()), name_);
    for (std::size_t place = 0; place < parameters_.size(); ++place) {
        if (!parameters_[place].is_generator) continue;
        c10::IValue& argument = (*stack)[first + place];
        const bool is_given = argument.isGenerator() && argument.toGenerator().defined();
        argument = draw_from(is_given ? argument.toGenerator() : default_generator(call.device()));
    }

    try {
        const c10::impl::ExcludeDispatchKeyGuard plain(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                       c10::autocast_dispatch_keyset);
        const bool is_ours = op.hasKernelForDispatchKey(device_only_key);
        op.redispatchBoxed(c10::DispatchKeySet(is_ours ? device_only_key : c10::DispatchKey::CPU), stack);
    } catch (...) {
        call.follow_written();
        throw;
    }
    call.follow_written();
    for (std::size_t place = first; place < stack->size(); ++place)
        change_tensors((*stack)[place], [&](const at::Tensor& host) { return call.to_device(host); });
    call.enqueue_results();
}

}  // namespace cubesim::npu
