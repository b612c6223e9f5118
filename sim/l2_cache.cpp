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
    const RegionState& region = state_of(source.start.region);
    if (!region.is_mapped) map_region(source.start.region);
    return touch(source, keep || region.preloaded > 0);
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
        pieces_[add(target)].bytes = target.total();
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
    while (used_ > capacity_) {
        const Age oldest = by_age_.top();
        by_age_.pop();
        Piece& piece = pieces_[oldest.second];
        if (piece.last_used != oldest.first) {
            by_age_.emplace(piece.last_used, oldest.second);
            continue;
        }
        used_ -= piece.bytes;
        if (piece.dirty) written_back += piece.bytes;
        piece.last_used = 0;
        unused_owners_.push_back(oldest.second);
        if (!state_of(piece.transfer.start.region).is_mapped) continue;
        sectors_.update(piece.transfer, [&](Owner owner, Count /*sectors*/) {
            return owner == oldest.second ? SectorMap::nobody : owner;
        });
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
    std::priority_queue<Age> written;
    for (Owner owner = 0; const Piece& piece : pieces_) {
        if (piece.last_used != 0 && piece.transfer.start.region == region) written.emplace(piece.last_used, owner);
        ++owner;
    }
    for (; !written.empty(); written.pop()) {
        Piece& piece = pieces_[written.top().second];
        used_ -= std::exchange(piece.bytes, 0);
        piece.is_whole = true;
        sectors_.update(piece.transfer, [&](Owner owner, Count sectors) {
            if (owner != SectorMap::nobody) {
                piece.is_whole = false;
                return owner;
            }
            piece.bytes += sectors * sector_bytes;
            return written.top().second;
        });
        used_ += piece.bytes;
    }
}

L2Cache::Lookup L2Cache::touch(const Access& access, bool keep) {
    Lookup found;
    if (pieces_.size() == pieces_.capacity()) pieces_.reserve(2 * pieces_.size());  // so that add() moves none

    // Kernels mostly repeat an earlier transfer, or a part of it, and then its sectors need not be looked at.
    if (const Owner owner = sectors_.owner_of(access.start); owner != SectorMap::nobody) {
        found.first = &renew(owner, access, found);
        if (found.first->is_whole && covers(found.first->transfer, access)) return found;
    }

    Owner added = SectorMap::nobody;
    sectors_.update(access, [&](Owner owner, Count sectors) {
        found.sectors_bytes += sectors * sector_bytes;
        if (owner != SectorMap::nobody) {
            renew(owner, access, found);
            return owner;
        }
        found.missing += sectors * sector_bytes;
        if (keep && added == SectorMap::nobody) added = add(access);
        return added;
    });
    if (added == SectorMap::nobody) return found;

    found.added = &pieces_[added];
    found.added->bytes = found.missing;
    found.added->is_whole = found.missing == found.sectors_bytes;
    if (found.first == nullptr) found.first = found.added;
    found.missing -= claim_preloaded(access.start.region, found.missing);
    used_ += found.missing;
    return found;
}

inline L2Cache::Piece& L2Cache::renew(Owner owner, const Access& access, Lookup& found) {
    Piece& piece = pieces_[owner];
    piece.last_used = ++uses_;
    if (access.use != Use::read) piece.dirty = true;
    found.arrives = std::max(found.arrives, piece.arrives);
    return piece;
}

L2Cache::Owner L2Cache::add(const Access& transfer) {
    if (unused_owners_.empty()) {
        unused_owners_.push_back(static_cast<Owner>(pieces_.size()));
        pieces_.emplace_back();
    }
    const Owner owner = unused_owners_.back();
    unused_owners_.pop_back();
    pieces_[owner] = {.transfer = transfer, .last_used = ++uses_, .dirty = transfer.use != Use::read};
    by_age_.emplace(uses_, owner);
    return owner;
}

Bytes L2Cache::claim_preloaded(std::size_t region, Bytes bytes) {
    const Bytes claimed = std::min(bytes, state_of(region).preloaded);
    state_of(region).preloaded -= claimed;
    return claimed;
}

}  // namespace cubesim
