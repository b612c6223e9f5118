#include "device/memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

namespace cubesim::device {
namespace {

constexpr Bytes min_reservation = 128 * mib;
constexpr std::size_t max_retired_reservations = 4;

}  // namespace

Bytes host_page_bytes() { return sysconf(_SC_PAGESIZE); }

Pointer AddressSpace::take(Bytes bytes) {
    bytes = round_up(bytes, host_page_bytes());
    if (newest_ == 0 || reservations_[newest_].taken + bytes > reservations_[newest_].size) {
        const Bytes size = std::max(bytes, min_reservation);
        void* start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED) throw std::bad_alloc();
        const Pointer full = std::exchange(newest_, number_of(start));
        reservations_[newest_] = {size};
        explain_faults(range_at(newest_, size), fault_reason_);
        if (full != 0 && reservations_[full].blocks == 0) retire(full);
    }
    Reservation& reservation = reservations_[newest_];
    ++reservation.blocks;
    return newest_ + std::exchange(reservation.taken, reservation.taken + bytes);
}

void AddressSpace::give_back(Pointer start) {
    auto& [first, reservation] = *reservations_.lower_bound(start);
    if (--reservation.blocks == 0 && first != newest_) retire(first);
}

bool AddressSpace::contains(Pointer address) const {
    const auto found = reservations_.lower_bound(address);
    return found != reservations_.end() && address < found->first + found->second.size;
}

void AddressSpace::retire(Pointer reservation) {
    retired_.push_back(reservation);
    if (retired_.size() <= max_retired_reservations) return;
    const auto oldest = reservations_.extract(retired_.front());
    retired_.pop_front();
    explain_faults(range_at(oldest.key(), oldest.mapped().size), {});
    munmap(pointer_to(oldest.key()), oldest.mapped().size);
}

}  // namespace cubesim::device
