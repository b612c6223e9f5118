#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "sim/moment.hpp"

namespace cubesim {

/// The queue in front of a pipe. An instruction finds room once the one that is `depth` before it has left.
class IssueQueue {
public:
    IssueQueue() = default;
    explicit IssueQueue(std::size_t depth)
        : places_(depth), oldest_(places_.data()), storage_(std::make_unique_for_overwrite<Departures>(depth + 1)) {
        unused_ = storage_.get();
        newest_ = unused_++;
        newest_->cycle = 0;
        newest_->next = newest_;
    }

    /// Delays `issued` until there is room, behind `pending` instructions that have not been run yet.
    void wait_for_room(Moment& issued, std::size_t pending = 0) const {
        const Place& place = pending == 0 ? *oldest_ : places_[(oldest_ - places_.data() + pending) % places_.size()];
        if (place.free_at <= issued.cycle) return;
        issued.cycle = place.free_at;
        issued.spent = *place.spent;
    }

    /// The oldest instruction gives up its place. That can hold up another only if it is later than this one was
    /// issued and than the one before it left, so no other time is noted.
    void leave(const Moment& when, Cycles issued) {
        if (when.cycle > std::max(issued, newest_->cycle)) {
            if (newest_->next->cycle > issued) {
                unused_->next = newest_->next;
                newest_->next = unused_++;
            }
            newest_ = newest_->next;
            newest_->cycle = when.cycle;
            newest_->spent = when.spent;
            *oldest_ = {when.cycle, &newest_->spent};
        }
        oldest_ = oldest_ == &places_.back() ? places_.data() : oldest_ + 1;
    }

private:
    struct Place {
        Cycles free_at = 0;
        const Breakdown* spent = nullptr;  ///< valid until the scalar unit has passed `free_at`
    };

    /// These form a ring, which grows only while its oldest still lies ahead of the scalar unit. Most queues never
    /// fill, and so the rings of all cores fit into the host's cache.
    struct Departure {
        Breakdown spent;
        Cycles cycle;
        Departure* next;
    };
    using Departures = Departure[];  // NOLINT(*-avoid-c-arrays): unlike a vector, it can be left untouched

    std::vector<Place> places_;
    Place* oldest_ = nullptr;
    Departure* newest_ = nullptr;
    Departure* unused_ = nullptr;
    std::unique_ptr<Departures> storage_;
};

}  // namespace cubesim
