// Allocating, copying and filling memory. Without a stream a call acts at once, and waits for no stream.
#pragma once

#include "device/runtime.hpp"

namespace cubesim::device {

/// The device of the thread's context, or the host's pinned memory.
enum class Side : std::uint8_t { host, device };

/// `padding` is added to what the caller may use.
void* allocate_memory(Side side, std::size_t size, Bytes padding = 0);
/// Throws if a task may still use it, and so does the next wait for that task's stream.
void free_memory(Side side, void* pointer, std::string_view name);

/// The pointers decide the direction.
void copy_memory(void* to, const void* from, std::size_t count, Stream* stream);
void fill_memory(void* to, int value, std::size_t count, Stream* stream);

}  // namespace cubesim::device
