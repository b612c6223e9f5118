#include "device/memory/contents.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/host/poison.hpp"

namespace cubesim::device {

std::size_t digest_of(std::span<const std::byte> bytes) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void Contents::set(const Ranges& ranges, Content content) {
    for (const Range& range : ranges) contents_.set({range, content});
}

bool Contents::any(const Ranges& ranges, Content content) const {
    return std::any_of(ranges.begin(), ranges.end(), [&](const Range& range) {
        const auto [first, last] = contents_.equal_range(range);
        return std::any_of(first, last, [&](const auto& entry) { return entry.second == content; });
    });
}

Ranges Contents::unwritten_in(const Range& range) const {
    Ranges unwritten(range);
    for (const auto& [written, content] : entries_in(contents_, range)) unwritten -= written;
    return unwritten;
}

Bytes Contents::prepare_read(const Allocation& allocation, const Ranges& ranges) const {
    Bytes unwritten = 0;
    for (const Range& range : ranges) {
        Pointer next = range.lower();
        const auto fill_up_to = [&](Pointer end) {
            if (next >= end) return;
            poison({allocation.bytes_at(next), end - next}, next - allocation.start);
            unwritten += static_cast<Bytes>(end - next);
        };
        for (const auto& [written, content] : entries_in(contents_, range)) {
            fill_up_to(written.lower());
            next = written.upper();
        }
        fill_up_to(range.upper());
    }
    return unwritten;
}

void Contents::copied(const Range& from, Pointer to) {
    const Range target = range_at(to, bytes_in(from));
    const bool was_nz = any(Ranges(target), Content::nz);
    std::vector<std::pair<Range, Content>> moved;
    for (const auto& [range, content] : entries_in(contents_, from)) {
        const Range part = range & from;
        moved.emplace_back(range_at(to + (part.lower() - from.lower()), bytes_in(part)),
                           was_nz && content == Content::plain ? Content::plain_over_nz : content);
    }
    contents_.erase(target);
    for (const auto& entry : moved) contents_.set(entry);
}

void Contents::downloaded(const Range& from, std::span<const std::byte> bytes) {
    if (any(Ranges(from), Content::nz)) downloaded_nz_.insert(digest_of(bytes));
}

void Contents::uploaded(const Range& to, std::span<const std::byte> bytes) {
    const Ranges target(to);
    if (!downloaded_nz_.empty() && downloaded_nz_.contains(digest_of(bytes))) return set(target, Content::nz);
    const bool was_nz = any(target, Content::nz) || any(target, Content::plain_over_nz);
    set(target, was_nz ? Content::plain_over_nz : Content::plain);
}

}  // namespace cubesim::device
