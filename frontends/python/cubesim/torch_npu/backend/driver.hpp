// What the PyTorch backend asks of the simulated devices. The backend is compiled on the user's machine, against their
// torch, so this header is all that it sees of cubesim. binding/npu_driver.cpp implements it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace cubesim::npu {

constexpr int max_devices = 8;

/// Number 0 is a device's default stream.
struct StreamName {
    int device = 0;
    int number = 0;
};

/// Bytes that a task reads or writes.
struct Access {
    std::string_view argument;
    const void* start = nullptr;
    std::int64_t bytes = 0;
    bool writes = false;
};

struct MemoryCounts {
    std::int64_t capacity = 0;
    std::int64_t in_use = 0;
    std::int64_t peak = 0;
    std::int64_t blocks = 0;
};

/// Any thread may call it, with or without Python's lock. A mistake throws a std::exception.
class Driver {
public:
    virtual int device_count() = 0;
    /// The current device and streams are each thread's own.
    virtual int current_device() = 0;
    virtual void set_device(int device) = 0;
    virtual StreamName current_stream(int device) = 0;
    virtual void set_stream(StreamName stream) = 0;
    virtual StreamName stream_from_pool(int device) = 0;

    /// Device memory is the host's, and is only counted here. Counts the bytes in any case; returns whether they fit.
    virtual bool claim(int device, std::int64_t bytes) = 0;
    virtual void release(int device, const void* start, std::int64_t bytes) noexcept = 0;
    virtual MemoryCounts memory(int device) = 0;
    virtual void reset_peak(int device) = 0;
    /// From one block to its copy.
    virtual void copy_format(const void* from, const void* to) = 0;

    virtual void* allocate_pinned(std::size_t bytes) = 0;
    virtual void free_pinned(void* start) noexcept = 0;
    virtual bool is_pinned(const void* address) = 0;

    /// A copy that lasts as long as the process, as the names in a task must.
    virtual std::string_view lasting(std::string_view name) = 0;
    /// Adds a task to the device's current stream, which the caller then carries out. Throws if it would race.
    virtual void enqueue(int device, std::string_view call, std::span<const Access> accesses) = 0;
    /// The last task reads pinned memory, which must stay as it is until the host has waited.
    virtual void uploads(int device, std::span<const std::byte> pinned) = 0;
    /// The last task writes pinned memory, where its bytes arrive when the host waits.
    virtual void downloads(int device, std::byte* pinned, std::span<const std::byte> bytes) = 0;

    /// `call` is what makes the host wait.
    virtual void wait_for_stream(StreamName stream, std::string_view call) = 0;
    virtual void wait_for_device(int device) = 0;
    virtual void stream_waits_for_stream(StreamName waiting, StreamName awaited) = 0;

    virtual void* create_event(int device, bool keeps_time) = 0;
    virtual void destroy_event(void* event) noexcept = 0;
    virtual void record_event(void* event, StreamName stream) = 0;
    virtual void stream_waits_for_event(StreamName stream, void* event) = 0;
    virtual void wait_for_event(void* event) = 0;
    virtual double milliseconds_between(void* start, void* end) = 0;

    virtual bool is_capturing() = 0;

protected:
    ~Driver() = default;
};

}  // namespace cubesim::npu
