#pragma once

#include <limits>
#include <map>
#include <vector>

#include "model/check/ordering.hpp"

namespace cubesim {

/// One instruction's access.
struct Touch {
    std::string_view mnemonic;
    Count line = 0;
    Serial serial = 0;  ///< on its pipe; 0 stands for no touch
    std::int16_t group = 0;
    std::uint8_t member = 0;
    Pipe pipe = Pipe::scalar;
    Use use = Use::read;
    bool lands_in_order = false;   ///< later instructions of its pipe find its results without a barrier
    bool awaits_its_pipe = false;  ///< it finds the results of earlier ones without a barrier

    bool shares_pipe_with(const Touch& other) const {
        return pipe == other.pipe && member == other.member && group == other.group;
    }
};

/// For each byte of a buffer, the last write and what each pipe has done to it since. The buffer is cut wherever an
/// access has begun or ended. Kernels use the same few buffers over and over, so the cuts are kept.
class AccessHistory {
public:
    /// Calls `must_follow` with each earlier touch that conflicts with this one, and then records this one.
    void record(const Access& access, const Touch& touch, const auto& must_follow) {
        access.for_each_run([&](Bytes first, Bytes end) {
            auto stretch = cut_at(first);
            for (; stretch->first < end; ++stretch) {
                if (stretch->second.end > end) cut(stretch, end);
                stretch->second.record(touch, must_follow);
            }
            last_ = stretch;
        });
    }

    AccessHistory() = default;
    AccessHistory(const AccessHistory&) = delete;
    AccessHistory& operator=(const AccessHistory&) = delete;

private:
    struct Stretch {
        Bytes end = std::numeric_limits<Bytes>::max();
        Touch write;
        std::vector<Touch> since;

        /// A write supersedes everything; a read or an atomic add only the like of it by the same pipe. Atomic adds
        /// can come in any order if they are of one width, which the instruction decides.
        void record(const Touch& touch, const auto& must_follow) {
            if (write.serial != 0) must_follow(write);
            if (touch.use == Use::write) {
                for (const Touch& old : since) must_follow(old);
                since.clear();
                write = touch;
                return;
            }
            Touch* superseded = nullptr;
            for (Touch& old : since) {
                if (old.use != touch.use || (old.use == Use::atomic_add && old.mnemonic != touch.mnemonic)) {
                    must_follow(old);
                }
                if (old.use == touch.use && old.shares_pipe_with(touch)) superseded = &old;
            }
            if (superseded != nullptr) {
                *superseded = touch;
            } else {
                since.push_back(touch);
            }
        }
    };
    using Stretches = std::map<Bytes, Stretch>;

    Stretches::iterator cut(Stretches::iterator stretch, Bytes at) {
        const auto rest = stretches_.emplace_hint(std::next(stretch), at, stretch->second);
        stretch->second.end = at;
        return rest;
    }

    /// The stretch that starts there. Often it is at or just after the end of the last run.
    Stretches::iterator cut_at(Bytes at) {
        auto stretch = last_;
        if (stretch->second.end == at) return std::next(stretch);
        if (at < stretch->first || at > stretch->second.end) stretch = std::prev(stretches_.upper_bound(at));
        return stretch->first == at ? stretch : cut(stretch, at);
    }

    Stretches stretches_{{0, {}}};
    Stretches::iterator last_ = stretches_.begin();
};

}  // namespace cubesim
