#include "sim/l2_cache.hpp"

#include <algorithm>
#include <utility>

namespace cubesim {

void L2Cache::preload(std::size_t region, Bytes bytes) {
    state_of(region).preloaded = std::min(round_up(bytes, sector_bytes), capacity_ - used_);
    used_ += state_of(region).preloaded;
    preloaded_regions_.push_back(region);
}

/// Data that was there from the start stays, even for a load that would not have brought it in.
L2Cache::Lookup L2Cache::read(const Access& source, bool keep) {
    map_region(source.start.region);
    return touch(source, keep || state_of(source.start.region).preloaded > 0);
}

/// Most of what is written is never read again, so it only takes up space until something reads its region, or
/// until more has been written there than fits without rewriting.
Bytes L2Cache::write(const Access& target) {
    RegionState& region = state_of(target.start.region);
    region.written += target.total();
    region.written_end = std::max(region.written_end, target.end());
    if (target.use == Use::atomic_add || region.written > region.written_end) map_region(target.start.region);
    const Bytes used_before = used_;
    if (region.is_mapped) {
        touch(target, true);
    } else {
        by_age_.push_back({.transfer = target, .bytes = target.total(), .dirty = true});
        used_ += target.total();
    }
    return used_ - used_before;
}

Bytes L2Cache::evict() {
    while (used_ > capacity_ && !preloaded_regions_.empty()) {
        used_ -= claim_preloaded(preloaded_regions_.back(), used_ - capacity_);
        if (used_ > capacity_) preloaded_regions_.pop_back();
    }
    Bytes written_back = 0;
    for (; used_ > capacity_; by_age_.pop_front()) {
        const Piece& oldest = by_age_.front();
        used_ -= oldest.bytes;
        if (oldest.dirty) written_back += oldest.bytes;
        if (oldest.owner == SectorMap::nobody) continue;
        sectors_.update(oldest.transfer, [&](Owner owner, Count /*sectors*/) {
            return owner == oldest.owner ? SectorMap::nobody : owner;
        });
        unused_owners_.push_back(oldest.owner);
    }
    return written_back;
}

L2Cache::RegionState& L2Cache::state_of(std::size_t region) {
    if (region >= regions_.size()) regions_.resize(region + 1);
    return regions_[region];
}

/// Enters what has been written to the region so far. Where writes overlap, the newest has the sector.
void L2Cache::map_region(std::size_t region) {
    if (std::exchange(state_of(region).is_mapped, true)) return;
    for (auto place = by_age_.end(); place != by_age_.begin();) {
        Piece& piece = *--place;
        if (piece.transfer.start.region != region) continue;
        number(place);
        used_ -= std::exchange(piece.bytes, 0);
        piece.is_whole = true;
        sectors_.update(piece.transfer, [&](Owner owner, Count sectors) {
            if (owner != SectorMap::nobody) {
                piece.is_whole = false;
                return owner;
            }
            piece.bytes += sectors * sector_bytes;
            return piece.owner;
        });
        used_ += piece.bytes;
    }
}

L2Cache::Lookup L2Cache::touch(const Access& access, bool keep) {
    Lookup found;

    // Kernels mostly repeat an earlier transfer, or a part of it, and then its sectors need not be looked at.
    if (const Owner owner = sectors_.owner_of(access.start); owner != SectorMap::nobody) {
        found.first = &renew(owner, access, found);
        if (found.first->is_whole && covers(found.first->transfer, access)) return found;
    }

    sectors_.update(access, [&](Owner owner, Count sectors) {
        found.sectors_bytes += sectors * sector_bytes;
        if (owner != SectorMap::nobody) return renew(owner, access, found).owner;
        found.missing += sectors * sector_bytes;
        if (!keep) return SectorMap::nobody;
        if (found.added != nullptr) return found.added->owner;
        found.added = &by_age_.emplace_back(Piece{.transfer = access, .dirty = access.use != Use::read});
        return number(std::prev(by_age_.end()));
    });
    if (found.added == nullptr) return found;

    found.added->bytes = found.missing;
    found.added->is_whole = found.missing == found.sectors_bytes;
    if (found.first == nullptr) found.first = found.added;
    found.missing -= claim_preloaded(access.start.region, found.missing);
    used_ += found.missing;
    return found;
}

L2Cache::Piece& L2Cache::renew(Owner owner, const Access& access, Lookup& found) {
    by_age_.splice(by_age_.end(), by_age_, places_[owner]);
    Piece& piece = *places_[owner];
    piece.dirty = piece.dirty || access.use != Use::read;
    found.arrives = std::max(found.arrives, piece.arrives);
    return piece;
}

L2Cache::Owner L2Cache::number(Place place) {
    if (unused_owners_.empty()) {
        unused_owners_.push_back(static_cast<Owner>(places_.size()));
        places_.emplace_back();
    }
    place->owner = unused_owners_.back();
    unused_owners_.pop_back();
    places_[place->owner] = place;
    return place->owner;
}

Bytes L2Cache::claim_preloaded(std::size_t region, Bytes bytes) {
    const Bytes claimed = std::min(bytes, state_of(region).preloaded);
    state_of(region).preloaded -= claimed;
    return claimed;
}

}  // namespace cubesim
