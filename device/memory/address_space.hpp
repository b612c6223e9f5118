// Addresses that the host faults on. They are handed out once, so that a stale pointer is not taken for a newer block.
#pragma once

#include <deque>
#include <map>

#include "device/memory/ranges.hpp"

namespace cubesim::device {

Bytes host_page_bytes();

/// `reason` is a literal, printed if the host faults in `range`, before the program gets its SIGSEGV as it would have
/// anyway. An empty one withdraws it.
void explain_faults(const Range& range, std::string_view reason);

class AddressSpace {
public:
    /// `fault_reason` is as for explain_faults.
    explicit AddressSpace(std::string_view fault_reason) : fault_reason_(fault_reason) {}

    /// Starts on a page of the host. Throws std::bad_alloc.
    Pointer take(Bytes bytes);
    void give_back(Pointer start);

    /// True for a while after an address was given back, too.
    bool contains(Pointer address) const;

private:
    struct Reservation {
        Bytes size = 0;
        Bytes taken = 0;
        Count blocks = 0;
    };

    void retire(Pointer reservation);

    std::string_view fault_reason_;
    std::map<Pointer, Reservation, std::greater<>>
        reservations_;  ///< so that lower_bound finds the one around an address
    Pointer newest_ = 0;
    std::deque<Pointer> retired_;
};

}  // namespace cubesim::device
