// What L2 holds, sector by sector. The sectors that one transfer brought in form a piece, and age and leave together.
#pragma once

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "sim/sector_map.hpp"

namespace cubesim {

class L2Cache {
public:
    struct Piece {
        Access transfer;      ///< which brought it in
        Count last_used = 0;  ///< counted in uses of any piece; 0 once it has left
        Bytes bytes = 0;
        bool is_whole = false;  ///< it has every sector of that transfer
        bool dirty = false;
        Cycles arrives = 0;     ///< data on its way from DRAM is fetched only once
        Cycles held_until = 0;  ///< by its last reader
    };

    /// What a transfer finds.
    struct Lookup {
        Bytes sectors_bytes = 0;  ///< of all the sectors that it touches, if any is missing
        Bytes missing = 0;        ///< of those that DRAM has to supply
        Cycles arrives = 0;       ///< when the others are there
        Piece* added = nullptr;   ///< has the missing ones, if they are kept
        Piece* first = nullptr;   ///< has its first sector
    };

    explicit L2Cache(Bytes capacity) : capacity_(capacity) {}

    /// Up to `bytes` of the region start out in the cache, older than anything before. Which bytes is left open: they
    /// are the first that are asked for.
    void preload(std::size_t region, Bytes bytes);

    /// Both make what they find the most recently used. Pointers to pieces last until the next call.
    Lookup read(const Access& source, bool keep);
    Bytes write(const Access& target);  ///< returns how many bytes it had to find a place for

    void prefetch(const Address& start) const { __builtin_prefetch(sectors_.entry_of(start)); }

    /// Drops the least recently used until the rest fits. Returns how many bytes have to be written back.
    Bytes evict();

private:
    using Owner = SectorMap::Owner;
    using Age = std::pair<Count, Owner>;  ///< a piece, after its last_used

    struct RegionState {
        Bytes preloaded = 0;
        Bytes written = 0;
        Bytes written_end = 0;
        bool is_mapped = false;  ///< its pieces are in the map of sectors
    };

    RegionState& state_of(std::size_t region);
    void map_region(std::size_t region);
    Lookup touch(const Access& access, bool keep);
    Piece& renew(Owner owner, const Access& access, Lookup& found);
    Owner add(const Access& transfer);
    Bytes claim_preloaded(std::size_t region, Bytes bytes);

    Bytes capacity_;
    Bytes used_ = 0;
    std::vector<RegionState> regions_;
    std::vector<std::size_t> preloaded_regions_;  ///< oldest last
    SectorMap sectors_;
    std::vector<Piece> pieces_ = std::vector<Piece>(1);  ///< by owner
    Count uses_ = 0;
    std::priority_queue<Age, std::vector<Age>, std::greater<>> by_age_;  ///< only evict() brings it up to date
    std::vector<Owner> unused_owners_;
};

}  // namespace cubesim
