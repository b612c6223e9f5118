#include "device/memory/pinned_copies.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "device/memory/contents.hpp"

namespace cubesim::device {
namespace {

std::size_t digest_at(const Range& range) {
    return digest_of({pointer_to(range.lower()), static_cast<std::size_t>(bytes_in(range))});
}

/// The pages on which nothing else of the program's lies.
Range pages_within(const Range& range, const Allocation& allocation) {
    const bool reaches_end = range.upper() >= allocation.start + allocation.requested;
    const auto first = static_cast<Pointer>(round_up(range.lower(), host_page_bytes()));
    const Pointer end = reaches_end ? allocation.range().upper() : round_down(range.upper(), host_page_bytes());
    return {first, std::max(first, end)};
}

void protect_pages(const Range& pages, int protection, std::string_view fault_reason) {
    if (bytes_in(pages) == 0) return;
    explain_faults(pages, fault_reason);
    mprotect(pointer_to(pages.lower()), bytes_in(pages), protection);
}

}  // namespace

void PinnedCopies::expect_unchanged(const Range& source, Frontier done) {
    copies_[source.upper()] = {source, std::move(done), digest_at(source)};
}

void PinnedCopies::deliver_later(const Allocation* allocation, Pointer target, std::vector<std::byte> bytes,
                                 Frontier done) {
    const Range range = range_at(target, std::ssize(bytes));
    const Range pages = allocation != nullptr ? pages_within(range, *allocation) : Range();
    copies_[range.upper()] = {range, std::move(done), std::nullopt, std::move(bytes), pages};
    protect_pages(pages, PROT_NONE,
                  "the host touched the dst of an aclrtMemcpyAsync or aclrtMemsetAsync that it has not waited for: "
                  "call aclrtSynchronizeStream first");
}

void PinnedCopies::settle(const Range& range) {
    std::vector<Pointer> ends;
    for (auto next = copies_.upper_bound(range.lower()); next != copies_.end(); ++next) {
        const Copy& copy = next->second;
        if (copy.range.lower() >= range.upper()) break;
        ends.push_back(next->first);
    }
    end_copies(ends);
}

void PinnedCopies::settle_awaited(const WorkOrder& order) {
    std::vector<Pointer> ends;
    for (const auto& [end, copy] : copies_) {
        if (order.host_has_waited(copy.done)) ends.push_back(end);
    }
    end_copies(ends);
}

void PinnedCopies::end_copies(const std::vector<Pointer>& ends) {
    bool source_changed = false;
    for (const Pointer end : ends) {
        const Copy copy = std::move(copies_.extract(end).mapped());
        protect_pages(copy.closed_pages, PROT_READ | PROT_WRITE, {});
        std::ranges::copy(copy.arriving, pointer_to(copy.range.lower()));
        if (copy.source_digest && *copy.source_digest != digest_at(copy.range)) source_changed = true;
    }
    if (source_changed) {
        throw ChangedSource(
            "the host changed the src of an aclrtMemcpyAsync that it had not waited for: call "
            "aclrtSynchronizeStream or aclrtSynchronizeEvent before the buffer is used again");
    }
}

}  // namespace cubesim::device
