#include "device/work_order.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace cubesim::device {

bool MemoryUse::meets(const ScatteredBytes& bytes) const {
    return bytes.meets(ranges) || std::ranges::any_of(scattered, [&](const auto& own) { return own.meets(bytes); });
}

bool MemoryUse::meets(const MemoryUse& other) const {
    return boost::icl::intersects(ranges, other.ranges) ||
           std::ranges::any_of(scattered, [&](const auto& own) { return own.meets(other.ranges); }) ||
           std::ranges::any_of(other.scattered, [&](const auto& others) { return meets(others); });
}

const WorkOrder::Touch* WorkOrder::Touches::find_after(Count finished, const MemoryUse& use) const {
    for (const Range& range : use.ranges) {
        for (const auto& [touched, touch] : entries_in(by_range, range)) {
            if (touch.task > finished) return &touch;
        }
    }
    for (const ScatteredBytes& bytes : use.scattered) {
        for (const auto& [touched, touch] : entries_in(by_range, bytes.hull())) {
            if (touch.task > finished && bytes.meets(touched)) return &touch;
        }
    }
    for (const auto& [touched, touch] : scattered) {
        if (touch.task > finished && use.meets(touched)) return &touch;
    }
    return nullptr;
}

StreamId WorkOrder::open_stream() {
    queues_.try_emplace(next_id_);
    return next_id_++;
}

std::optional<StreamRace> WorkOrder::find_race(std::optional<StreamId> stream, const MemoryUse& use) const {
    const Frontier none;
    const Frontier& after = stream ? queues_.at(*stream).after : none;
    for (const auto& [other, queue] : queues_) {
        const Count finished = std::max(queue.awaited, after.contains(other) ? after.at(other) : 0);
        if (other == stream || finished == queue.tasks) continue;
        const Touch* const write = queue.last_write.find_after(finished, use);
        const Touch* const touch = write == nullptr && use.writes ? queue.last_read.find_after(finished, use) : write;
        if (touch == nullptr) continue;
        const std::string conflict =
            fmt::format("{} is memory that {} may still be {} as its {} on {} stream", use.name, touch->call,
                        write != nullptr ? "writing" : "reading", touch->name, stream ? "another" : "a");
        return StreamRace{other, conflict,
                          conflict + (stream ? ": order the streams with aclrtRecordEvent and aclrtStreamWaitEvent, or "
                                               "call aclrtSynchronizeStream on that one first"
                                             : ": call aclrtSynchronizeStream on that stream first")};
    }
    return std::nullopt;
}

void WorkOrder::require_no_race(std::optional<StreamId> stream, std::span<const MemoryUse> uses) const {
    for (const MemoryUse& use : uses) {
        if (const auto race = find_race(stream, use)) throw InputError("{}", race->message);
    }
}

void WorkOrder::enqueue(StreamId stream, std::string_view call, std::span<const MemoryUse> uses) {
    Queue& queue = queues_.at(stream);
    ++queue.tasks;
    for (const MemoryUse& use : uses) {
        Touches& touches = use.writes ? queue.last_write : queue.last_read;
        const Touch touch{queue.tasks, call, use.name};
        for (const Range& range : use.ranges) touches.by_range.set({range, touch});
        for (const ScatteredBytes& bytes : use.scattered) touches.scattered[bytes] = touch;
    }
}

Frontier WorkOrder::end_of(StreamId stream) const {
    const Queue& queue = queues_.at(stream);
    Frontier end = queue.after;
    end[stream] = queue.tasks;
    return end;
}

void WorkOrder::stream_waits(StreamId stream, const Frontier& frontier) {
    Frontier& after = queues_.at(stream).after;
    for (const auto& [other, tasks] : frontier) after[other] = std::max(after[other], tasks);
    std::erase_if(after, [&](const auto& entry) { return is_awaited(entry.first, entry.second); });
}

void WorkOrder::host_waits(const Frontier& frontier) {
    for (const auto& [stream, tasks] : frontier) {
        if (is_awaited(stream, tasks)) continue;
        Queue& queue = queues_.at(stream);
        queue.awaited = tasks;
        if (queue.awaited < queue.tasks) continue;
        queue.last_read = {};
        queue.last_write = {};
    }
}

bool WorkOrder::host_has_waited(const Frontier& frontier) const {
    return std::ranges::all_of(frontier, [&](const auto& entry) { return is_awaited(entry.first, entry.second); });
}

bool WorkOrder::is_idle() const {
    return std::ranges::all_of(queues_, [](const auto& entry) { return entry.second.awaited == entry.second.tasks; });
}

void WorkOrder::forget(const Range& range) {
    for (auto& [stream, queue] : queues_) {
        for (Touches* touches : {&queue.last_read, &queue.last_write}) {
            touches->by_range.erase(range);
            std::erase_if(touches->scattered, [&](const auto& entry) { return entry.first.meets(range); });
        }
    }
}

bool WorkOrder::is_awaited(StreamId stream, Count tasks) const {
    const auto found = queues_.find(stream);
    return found == queues_.end() || found->second.awaited >= tasks;
}

}  // namespace cubesim::device
