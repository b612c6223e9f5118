#include "model/check/shadow_buffer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

namespace cubesim {
namespace {

bool all_bytes_are(const std::uint8_t* bytes, Bytes count, std::uint8_t value) {
    return count == 0 || (bytes[0] == value && std::memcmp(bytes, bytes + 1, count - 1) == 0);
}

}  // namespace

ShadowBuffer::ShadowBuffer(std::byte* bytes, Bytes size, Bytes granule, bool starts_as_data, Taint encoding)
    : bytes_(reinterpret_cast<Taint*>(bytes)),
      size_(size),
      shift_(std::countr_zero(static_cast<std::uint64_t>(granule))),
      encoding_(encoding),
      all_data_(starts_as_data ? 0 : 1),
      any_poison_(!starts_as_data),
      states_(static_cast<std::uint8_t*>(std::calloc(granule_of(size) + 1, 1))) {
    if (!states_) throw std::bad_alloc();
}

bool ShadowBuffer::holds_data(const Access& access) const {
    if (!any_poison_) return true;
    bool data = true;
    access.for_each_run([&](Bytes first, Bytes end) {
        data =
            data && all_bytes_are(&states_[granule_of(first)], granule_of(end - 1) + 1 - granule_of(first), all_data_);
    });
    return data;
}

void ShadowBuffer::mark(const Access& access, Taint taint) {
    any_poison_ |= taint != untainted;
    access.for_each_run([&](Bytes first, Bytes end) {
        const Count first_whole = granule_of(first - 1) + 1;
        const Count end_whole = granule_of(end);
        if (taint != untainted || first_whole >= end_whole) return mark_bytes(first, end, taint);
        mark_bytes(first, start_of(first_whole), taint);
        std::memset(&states_[first_whole], all_data_, end_whole - first_whole);
        mark_bytes(start_of(end_whole), end, taint);
    });
}

void ShadowBuffer::mark_bytes(Bytes first, Bytes end, Taint taint) {
    if (first >= end) return;
    expand(first, end);
    std::memset(bytes_ + first, taint ^ encoding_, end - first);
    sum_up(first, end);
}

void ShadowBuffer::expand(const Access& access) {
    access.for_each_run([&](Bytes first, Bytes end) { expand(first, end); });
}

void ShadowBuffer::expand(Bytes first, Bytes end) {
    const Count last = granule_of(end - 1);
    for (Count granule = granule_of(first); granule <= last;) {
        const Count from = granule;
        const std::uint8_t state = states_[from];
        while (granule <= last && states_[granule] == state) ++granule;
        if (state == spelt_out) continue;
        const Taint taint = state == all_data_ ? untainted : never_written;
        std::memset(bytes_ + start_of(from), taint ^ encoding_, start_of(granule) - start_of(from));
        if (state != all_data_) std::memset(&states_[from], spelt_out, granule - from);
    }
}

void ShadowBuffer::sum_up(const Access& access, Taint source) {
    access.for_each_run([&](Bytes first, Bytes end) {
        if (source != never_written)
            std::replace(bytes_ + first, bytes_ + end, Taint(never_written ^ encoding_), Taint(source ^ encoding_));
        sum_up(first, end);
    });
}

void ShadowBuffer::sum_up(Bytes first, Bytes end) {
    for (Count granule = granule_of(first); granule <= granule_of(end - 1); ++granule) {
        const bool data =
            all_bytes_are(bytes_ + start_of(granule), start_of(granule + 1) - start_of(granule), encoding_);
        states_[granule] = data ? all_data_ : spelt_out;
        any_poison_ |= !data;
    }
}

std::optional<ShadowBuffer::Poison> ShadowBuffer::first_poison(Bytes from) {
    std::optional<Poison> run;
    for (Count granule = granule_of(from); any_poison_ && start_of(granule) < size_; ++granule) {
        if (states_[granule] == all_data_) {
            if (run) break;
            continue;
        }
        expand(start_of(granule), start_of(granule + 1));
        for (Bytes offset = std::max(from, start_of(granule)); offset < start_of(granule + 1); ++offset) {
            const Taint taint = bytes_[offset] ^ encoding_;
            if (taint == untainted && run) return run;
            if (taint != untainted) run = {run ? run->offset : offset, run ? run->taint : taint, offset + 1};
        }
    }
    return run;
}

}  // namespace cubesim
