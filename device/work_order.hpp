// Which tasks a device would be sure to have finished before which others.
//
// cubesim carries out each task as it is enqueued. That gives a device's result only if any two tasks that touch the
// same bytes, one of them writing, are ordered: by being on one stream, by an event, or because the host waited for the
// first before it enqueued the second. The host's threads count as one, since their own locks and joins are not seen.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "device/memory/ranges.hpp"
#include "device/memory/scattered_bytes.hpp"

namespace cubesim::device {

using StreamId = Count;

/// A point in the device's work: for each stream, how many of its tasks lie before it.
using Frontier = std::map<StreamId, Count>;

struct MemoryUse {
    std::string_view name;  ///< of the call's argument
    Ranges ranges;
    bool writes = false;
    std::vector<ScatteredBytes> scattered;  ///< more of its bytes

    bool meets(const ScatteredBytes& bytes) const;
    bool meets(const MemoryUse& other) const;
};

struct StreamRace {
    StreamId stream;  ///< of the earlier task
    std::string conflict;
    std::string message;  ///< the conflict, and its cure in C
};

class WorkOrder {
public:
    StreamId open_stream();
    /// The host must have waited for it.
    void close_stream(StreamId stream) { queues_.erase(stream); }

    /// The earlier task that `use` would race with, on `stream` or, with none, on the host.
    std::optional<StreamRace> find_race(std::optional<StreamId> stream, const MemoryUse& use) const;

    /// The same for all of a task's uses. Throws InputError.
    void require_no_race(std::optional<StreamId> stream, std::span<const MemoryUse> uses) const;

    /// Adds a task of the user's call `call`.
    void enqueue(StreamId stream, std::string_view call, std::span<const MemoryUse> uses);

    /// The end of the stream's tasks so far, and of all that they wait for.
    Frontier end_of(StreamId stream) const;

    void stream_waits(StreamId stream, const Frontier& frontier);
    void host_waits(const Frontier& frontier);
    bool host_has_waited(const Frontier& frontier) const;
    /// Whether the host has waited for every task.
    bool is_idle() const;

    /// Drops what is known of memory that has been freed.
    void forget(const Range& range);

private:
    struct Touch {
        Count task = 0;  ///< counted from 1
        std::string_view call;
        std::string_view name;

        bool operator==(const Touch&) const = default;
    };

    /// The last task that touched each byte.
    struct Touches {
        RangeMap<Touch> by_range;
        std::map<ScatteredBytes, Touch> scattered;

        /// One of the tasks after `finished` that touched the bytes of `use`.
        const Touch* find_after(Count finished, const MemoryUse& use) const;
    };

    struct Queue {
        Count tasks = 0;
        Count awaited = 0;  ///< by the host
        Frontier after;     ///< what its next task waits for on other streams
        Touches last_read;
        Touches last_write;
    };

    bool is_awaited(StreamId stream, Count tasks) const;

    std::map<StreamId, Queue> queues_;
    StreamId next_id_ = 0;
};

}  // namespace cubesim::device
