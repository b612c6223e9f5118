// PyTorch's device "npu". Its tensors lie in host memory, and ATen's CPU kernels compute on host views of them.
#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

#include <cstddef>
#include <span>

#include "driver.hpp"

namespace cubesim::npu {

constexpr c10::DeviceType device_type = c10::DeviceType::PrivateUse1;

/// Set once, before anything is registered with torch.
inline Driver* driver = nullptr;

inline c10::Device device_at(int index) { return {device_type, static_cast<c10::DeviceIndex>(index)}; }
/// A device without an index is the current one.
inline int index_of(c10::Device device) { return device.has_index() ? device.index() : driver->current_device(); }
inline bool is_on_device(const at::TensorBase& tensor) { return tensor.device().type() == device_type; }

// memory.cpp
void register_allocators();
c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
/// The same memory as a CPU tensor. Throws if the tensor's storage has been freed or shrunk.
at::Tensor host_view(const at::Tensor& tensor);
/// These two take over host memory, without a copy.
c10::Storage device_storage(const c10::Storage& host, int device);
at::Tensor device_tensor(const at::Tensor& host, c10::Storage storage);
/// Gives a device tensor the sizes and the memory that a kernel has given to its host view.
void follow_view(const at::Tensor& tensor, const at::Tensor& view);
/// Zeroes a dense tensor in a huge block without touching its pages. Returns false for any other.
bool zero_lazily(const at::Tensor& tensor);

// generator.cpp
at::Generator new_generator(int device);
const at::Generator& default_generator(int device);
/// The CPU generator behind a device's, for one operator to draw from.
at::Generator draw_from(const at::Generator& generator);

// hooks.cpp
void register_hooks();

}  // namespace cubesim::npu
