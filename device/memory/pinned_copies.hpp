// Asynchronous copies to and from pinned host memory that the host has not waited for. The host's loads and stores do
// not pass through the API, so these are watched in other ways: a download arrives only at the wait, and until then the
// pages that it has to itself fault; and an upload's source must be the same at the wait as it was at the call.
#pragma once

#include <map>
#include <vector>

#include "base/error.hpp"
#include "device/memory/heap.hpp"
#include "device/work_order.hpp"

namespace cubesim::device {

struct ChangedSource : InputError {
    using InputError::InputError;
};

class PinnedCopies {
public:
    /// `done` is the point at which the copy has ended. The range must have been settled.
    void expect_unchanged(const Range& source, Frontier done);
    /// Without the target's allocation no page is closed, and the host reads the old bytes.
    void deliver_later(const Allocation* allocation, Pointer target, std::vector<std::byte> bytes, Frontier done);

    /// These end the copies that overlap a range, or that the host has waited for. They throw ChangedSource, once all
    /// have ended, if a source had changed.
    void settle(const Range& range);
    void settle_awaited(const WorkOrder& order);

private:
    struct Copy {
        Range range;
        Frontier done;
        std::optional<std::size_t> source_digest;
        std::vector<std::byte> arriving;
        Range closed_pages;
    };

    /// `ends` names copies by their keys.
    void end_copies(const std::vector<Pointer>& ends);

    std::map<Pointer, Copy> copies_;  ///< by where their ranges end; no two overlap
};

}  // namespace cubesim::device
