#include "model/check/access_history.hpp"

#include <boost/icl/interval_map.hpp>
#include <boost/range/iterator_range.hpp>
#include <vector>

namespace cubesim {
namespace {

struct Touches {
    std::vector<Touch> list;

    /// A write supersedes everything; a read or an atomic add only the like of it by the same pipe.
    Touches& operator+=(const Touches& later) {
        for (const Touch& touch : later.list) {
            const auto superseded = [&](const Touch& old) {
                return touch.use == Use::write || (old.use == touch.use && old.group == touch.group &&
                                                   old.member == touch.member && old.pipe == touch.pipe);
            };
            std::erase_if(list, superseded);
            list.push_back(touch);
        }
        return *this;
    }

    bool operator==(const Touches&) const = default;
};

}  // namespace

struct AccessHistory::Intervals {
    boost::icl::interval_map<Bytes, Touches> map;
};

AccessHistory::AccessHistory() : intervals_(std::make_unique<Intervals>()) {}
AccessHistory::~AccessHistory() = default;

void AccessHistory::record(const Access& access, const Touch& touch,
                           const std::function<void(const Touch&)>& conflicts) {
    const bool one_run = access.pitch <= access.bytes;
    for (Count row = 0; row < (one_run ? 1 : access.rows); ++row) {
        const Bytes start = access.start.offset + row * access.pitch;
        const auto bytes =
            boost::icl::interval<Bytes>::right_open(start, one_run ? access.end() : start + access.bytes);
        for (const auto& [interval, earlier] : boost::make_iterator_range(intervals_->map.equal_range(bytes))) {
            for (const Touch& old : earlier.list) {
                if (touch.use == Use::write || touch.use != old.use) conflicts(old);
            }
        }
        intervals_->map.add({bytes, Touches{{touch}}});
    }
}

}  // namespace cubesim
