// PyTorch's npu devices, on the runtime that C programs use. Their memory is the host's, so that torch can compute in
// it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/shape.hpp"
#include "device/session.hpp"
#include "frontends/python/cubesim/torch_npu/backend/driver.hpp"

namespace cubesim::npu {

Driver& driver();

/// From then on, a thread that holds Python's lock may ask for the RuntimeLock, as when it frees a tensor.
void attach();
bool is_attached();

/// Another chip starts with nothing in its caches.
void choose_chip(const Soc& soc);
/// While a graph is captured, the host may not wait, and tasks are not ordered.
void set_capturing(bool capturing);
/// From now on the host may change the pinned source of an upload that it has not waited for.
void trust_uploads();

/// As Placement in tensors.py: an ACL format, and the sizes of the stored matrices.
using BlockFormat = std::pair<int, Shape>;
std::optional<BlockFormat> format_at(const void* block);
void set_format(const void* block, BlockFormat format);

/// The two need the RuntimeLock. This gives a computed launch its turn on the device's current stream. `inputs` are the
/// caller's, and `launched` all that the plan was given.
void launch_on_device(int device, device::Session& session, const std::shared_ptr<device::PlannedCall>& call,
                      const Tensors& inputs, const Tensors& launched);
/// A launch on host tensors is complete at once, but events on the current stream see its time.
void launch_on_host(device::Session& session, const std::shared_ptr<device::PlannedCall>& call, const Tensors& launched,
                    device::History& history);

}  // namespace cubesim::npu
