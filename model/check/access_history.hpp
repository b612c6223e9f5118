#pragma once

#include <limits>
#include <map>
#include <string_view>
#include <vector>

#include "base/numbers/dtype.hpp"
#include "model/check/vector_clock.hpp"
#include "model/isa/address.hpp"

namespace cubesim {

/// The elements that an atomic add takes its bytes for.
struct AtomicElements {
    DType dtype = DType::int32;
    bool at_odd_bytes = false;

    bool operator==(const AtomicElements&) const = default;
};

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
    AtomicElements elements;

    bool shares_pipe_with(const Touch& other) const {
        return pipe == other.pipe && member == other.member && group == other.group;
    }
    bool is_like(const Touch& other) const { return use == other.use && elements == other.elements; }
};

/// For each byte of a buffer, the last write and what each pipe has done to it since. The buffer is cut wherever an
/// access has begun or ended. Kernels use the same few buffers over and over, so the cuts are kept.
class AccessHistory {
public:
    /// Calls must_follow(earlier, first, end) for each touch that conflicts with this one, and then records this one.
    void record(const Access& access, const Touch& touch, const auto& must_follow) {
        access.for_each_run([&](Bytes first, Bytes end) {
            auto stretch = cut_at(first);
            for (; stretch->first < end; ++stretch) {
                if (stretch->second.end > end) cut(stretch, end);
                stretch->second.record(
                    touch, [&](const Touch& old) { must_follow(old, stretch->first, stretch->second.end); });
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
        /// give one result in any order only if they are of the very same integers.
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
                if (!old.is_like(touch) || is_float(touch.elements.dtype)) must_follow(old);
                if (old.is_like(touch) && old.shares_pipe_with(touch)) superseded = &old;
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
