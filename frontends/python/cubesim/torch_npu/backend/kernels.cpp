// The device's own kernels, and what is registered with torch's dispatcher.
#include <ATen/EmptyTensor.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/clone_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host_kernel.hpp"

namespace cubesim::npu {
namespace {

constexpr c10::DispatchKey device_key = c10::DispatchKey::PrivateUse1;

/// The CPU's kernel serves a device tensor as it is: it only rewrites sizes and storages, or calls other operators.
const std::set<std::string> same_as_on_host{"_reshape_alias",
                                            "as_strided",
                                            "is_set_to",
                                            "native_dropout",
                                            "resize_",
                                            "set_.source_Storage",
                                            "set_.source_Storage_storage_offset",
                                            "set_.source_Tensor",
                                            "unfold",
                                            "view",
                                            "view_as_complex",
                                            "view_as_real"};

/// They have no kernel of the CPU's own, but choose their way by the device.
const std::set<std::string> composed_by_device{"_convolution", "convolution", "convolution_backward"};

std::vector<std::string> aten_arguments_on_host(const std::string& name) {
    if (name.find("index_put") != std::string::npos || name.starts_with("index.")) return {"indices"};
    if (name.starts_with("_ctc_loss")) return {"input_lengths", "target_lengths"};
    return {};
}

c10::Device place_of_new_tensor(std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                                std::optional<bool> pin_memory) {
    TORCH_CHECK(layout.value_or(c10::kStrided) == c10::kStrided, "cubesim's npu has only strided tensors");
    TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
    return device.value_or(device_at(-1));
}

at::Tensor empty(c10::IntArrayRef size, std::optional<c10::ScalarType> dtype, std::optional<c10::Layout> layout,
                 std::optional<c10::Device> device, std::optional<bool> pin_memory,
                 std::optional<c10::MemoryFormat> format) {
    const c10::DeviceGuard guard(place_of_new_tensor(layout, device, pin_memory));
    return at::detail::empty_generic(size, device_allocator(), c10::DispatchKeySet(device_key),
                                     c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride, std::optional<c10::ScalarType> dtype,
                         std::optional<c10::Layout> layout, std::optional<c10::Device> device,
                         std::optional<bool> pin_memory) {
    const c10::DeviceGuard guard(place_of_new_tensor(layout, device, pin_memory));
    return at::detail::empty_strided_generic(size, stride, device_allocator(), c10::DispatchKeySet(device_key),
                                             c10::dtype_or_default(dtype));
}

at::Tensor& set_empty(at::Tensor& self) {
    const c10::DeviceGuard guard(self.device());
    return self.set_(c10::Storage(c10::Storage::use_byte_size_t(), 0, device_allocator(), true), 0, {0}, {});
}

void enqueue_one(std::string_view call, std::string_view argument, const at::Tensor& tensor, bool writes) {
    Accesses accesses;
    add_accesses(accesses, argument, tensor, writes);
    driver->enqueue(tensor.get_device(), call, {accesses.data(), accesses.size()});
}

at::Tensor& zero(at::Tensor& self) {
    const at::Tensor host = host_view(self);
    enqueue_one("aten::zero_", "self", self, true);
    if (!zero_lazily(self)) host.zero_();
    return self;
}

std::span<std::byte> bytes_of(const at::Tensor& dense) {
    return {static_cast<std::byte*>(dense.mutable_data_ptr()), dense.nbytes()};
}

/// Only such memory can be copied while the host goes on.
bool is_plain_pinned(const at::Tensor& host) {
    return host.is_non_overlapping_and_dense() && !host._is_zerotensor() && driver->is_pinned(host.storage().data());
}

bool is_whole_storage(const at::Tensor& tensor) {
    return tensor.scalar_type() == c10::kByte && tensor.dim() == 1 && tensor.nbytes() == tensor.storage().nbytes();
}

void copy_on_devices(const at::Tensor& to, const at::Tensor& from) {
    const at::Tensor target = host_view(to);
    const at::Tensor source = host_view(from);
    Accesses accesses;
    add_accesses(accesses, "src", from, false);
    add_accesses(accesses, "self", to, true);
    // Between two devices, the source's stream makes the copy, in step with the target's.
    const StreamName sending = driver->current_stream(from.get_device());
    const StreamName receiving = driver->current_stream(to.get_device());
    if (sending.device != receiving.device) driver->stream_waits_for_stream(sending, receiving);
    driver->enqueue(sending.device, "aten::copy_", {accesses.data(), accesses.size()});
    if (sending.device != receiving.device) driver->stream_waits_for_stream(receiving, sending);
    target.copy_(source);
    // This is how deepcopy clones a storage.
    if (is_whole_storage(to) && is_whole_storage(from)) driver->copy_format(from.storage().data(), to.storage().data());
}

void upload(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
    const at::Tensor target = host_view(to);
    enqueue_one("aten::copy_", "self", to, true);
    if (non_blocking && is_plain_pinned(from)) {
        driver->uploads(to.get_device(), bytes_of(from));
    } else if (!from.unsafeGetTensorImpl()->is_wrapped_number()) {
        driver->wait_for_stream(driver->current_stream(to.get_device()), "a blocking copy to the device");
    }
    target.copy_(from);
}

void download(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
    const at::Tensor source = host_view(from);
    enqueue_one("aten::copy_", "src", from, false);
    if (non_blocking && is_plain_pinned(to) && !to.is_conj() && !to.is_neg()) {
        const at::Tensor arriving = at::detail::empty_strided_cpu(to.sizes(), to.strides(), to.scalar_type());
        return driver->downloads(from.get_device(), bytes_of(to).data(), bytes_of(arriving.copy_(source)));
    }
    driver->wait_for_stream(driver->current_stream(from.get_device()), "a blocking copy to the host");
    to.copy_(source);
}

at::Tensor& copy(at::Tensor& self, const at::Tensor& src, bool non_blocking) {
    TORCH_CHECK(!self._is_zerotensor(), "ZeroTensors are immutable. Please materialize the tensor using `.clone()`");
    const c10::impl::ExcludeDispatchKeyGuard plain(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    if (self.numel() == 0) {
        (is_on_device(self) ? host_view(self) : self).copy_(is_on_device(src) ? host_view(src) : src);  // checks shapes
    } else if (!is_on_device(src)) {
        upload(self, src, non_blocking);
    } else if (!is_on_device(self)) {
        download(self, src, non_blocking);
    } else {
        copy_on_devices(self, src);
    }
    return self;
}

at::Tensor clone(const at::Tensor& self, std::optional<c10::MemoryFormat> format) {
    at::Tensor copy = at::native::clone(self, format);
    if (copy.strides() == self.strides()) driver->copy_format(self.storage().data(), copy.storage().data());
    return copy;
}

/// A freed block is never handed out again while a task may use it.
void record_stream(at::Tensor& /*self*/, c10::Stream /*stream*/) {}

void call_cpu_kernel(const c10::OperatorHandle& op, c10::Stack* stack) {
    const c10::DeviceGuard guard((stack->end() - std::ssize(op.schema().arguments()))->toTensor().device());
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

/// For an operator that was defined later, with a CPU kernel only. torch_npu falls back on that too.
void fall_back(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    TORCH_CHECK_NOT_IMPLEMENTED(op.hasKernelForDispatchKey(c10::DispatchKey::CPU), "cubesim's npu cannot run ",
                                op.operator_name(), ", which has no kernel for it and none for the CPU");
    HostKernel(op, {})(op, keys, stack);
}

/// Its registrations last as long as the process.
torch::Library& library_for(const std::string& space) {
    return *new torch::Library(torch::Library::IMPL, space, device_key, __FILE__, __LINE__);
}

torch::CppFunction host_kernel_for(const c10::OperatorHandle& op, const std::vector<std::string>& on_host) {
    return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<HostKernel>(op, on_host));
}

void register_aten_kernels() {
    torch::Library& aten = library_for("aten");
    aten.impl("empty.memory_format", empty);
    aten.impl("empty_strided", empty_strided);
    aten.impl("set_", set_empty);
    aten.impl("zero_", zero);
    aten.impl("copy_", copy);
    aten.impl("clone", clone);
    aten.impl("record_stream", record_stream);

    // Each is named, since a composite kernel would outrank the fallback, and be slower or give other bits.
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName& qualified : dispatcher.getAllOpNames()) {
        const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(qualified);
        if (!op || qualified.getNamespace() != "aten" || op->hasKernelForDispatchKey(device_key)) continue;
        const std::string name = c10::toString(qualified).substr(std::string_view("aten::").size());
        const bool has_cpu_kernel = op->hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
                                    !op->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
        if (same_as_on_host.contains(name)) {
            aten.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<call_cpu_kernel>());
        } else if (has_cpu_kernel || composed_by_device.contains(name)) {
            aten.impl(name.c_str(), host_kernel_for(*op, aten_arguments_on_host(name)));
        }
    }
    library_for("_").fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
    at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(at::native::_fused_sdp_choice_cpp);
}

void attach(std::int64_t address) {
    TORCH_CHECK(driver == nullptr, "the backend is attached already");
    driver = reinterpret_cast<Driver*>(address);  // NOLINT(performance-no-int-to-ptr)
    register_allocators();
    register_hooks();
    register_aten_kernels();
}

void run_on_host(const std::string& name, const std::string& overload, const std::vector<std::string>& on_host) {
    const c10::OperatorHandle op = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
    library_for(name.substr(0, name.find(':')))
        .impl(c10::toString(op.operator_name()).c_str(), host_kernel_for(op, on_host));
}

at::Tensor checked_host_view(const at::Tensor& tensor) { return is_on_device(tensor) ? host_view(tensor) : tensor; }

at::Tensor on_device(const at::Tensor& host, std::int64_t device) {
    TORCH_CHECK(host.is_cpu() && host.has_storage(), "only a dense host tensor can become a device's");
    const c10::DeviceGuard guard(device_at(static_cast<int>(device)));
    return device_tensor(host, device_storage(host.storage(), driver->current_device()));
}

at::Generator generator_of(std::int64_t device) { return default_generator(static_cast<int>(device)); }

}  // namespace

// What backend/__init__.py calls. As operators, they need neither Python's headers nor a build for each Python.
TORCH_LIBRARY(cubesim, library) {
    library.def("attach", attach);
    library.def("run_on_host", run_on_host);
    library.def("host_view", checked_host_view);
    library.def("on_device", on_device);
    library.def("follow_view", follow_view);
    library.def("default_generator", generator_of);
}

}  // namespace cubesim::npu
