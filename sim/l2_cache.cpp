#include "sim/l2_cache.hpp"

#include <algorithm>

namespace cubesim {
namespace {

/// Whether `inner` plainly lies within `outer`, which starts in the same region.
bool covers(const Access& outer, const Access& inner) {
    if (outer.rows == 1 || outer.pitch == outer.bytes)
        return outer.start.offset <= inner.start.offset && inner.end() <= outer.end();
    return outer.start.offset == inner.start.offset && outer.pitch == inner.pitch && outer.bytes >= inner.bytes &&
           outer.rows >= inner.rows;
}

}  // namespace

void L2Cache::preload(std::size_t region, Bytes bytes) {
    bytes = std::min(round_up(bytes, sector_bytes), capacity_ - used_);
    preloaded_.push_back({region, bytes});
    used_ += bytes;
}

/// Data that was there from the start stays, even for a load that would not have brought it in.
L2Cache::Lookup L2Cache::read(const Access& source, bool keep) {
    return touch(source, Use::read, keep || has_preloaded(source.start.region));
}

void L2Cache::write(const Access& target) { touch(target, Use::write, true); }

L2Cache::Lookup L2Cache::touch(const Access& access, Use use, bool keep) {
    Lookup found;

    // Kernels mostly repeat an earlier transfer, or a part of it, and then its sectors need not be looked at.
    if (const Owner owner = sectors_.owner_of(access.start); owner != SectorMap::nobody) {
        found.first = &renew(owner, use, found);
        if (found.first->is_whole && covers(found.first->transfer, access)) return found;
    }

    Owner added = SectorMap::nobody;
    sectors_.update(access, [&](Owner owner, Count sectors) {
        found.sectors_bytes += sectors * sector_bytes;
        if (owner != SectorMap::nobody) {
            renew(owner, use, found);
            return owner;
        }
        found.missing += sectors * sector_bytes;
        if (keep && added == SectorMap::nobody) added = add_piece(access, use);
        return added;
    });
    if (added == SectorMap::nobody) return found;

    found.added = &places_[added]->second;
    found.added->bytes = found.missing;
    found.added->is_whole = found.missing == found.sectors_bytes;
    if (found.first == nullptr) found.first = found.added;
    found.missing -= claim_preloaded(access.start.region, found.missing);
    used_ += found.missing;
    return found;
}

L2Cache::Piece& L2Cache::renew(Owner owner, Use use, Lookup& found) {
    by_age_.splice(by_age_.end(), by_age_, places_[owner]);
    Piece& piece = places_[owner]->second;
    piece.dirty = piece.dirty || use == Use::write;
    found.arrives = std::max(found.arrives, piece.arrives);
    return piece;
}

L2Cache::Owner L2Cache::add_piece(const Access& transfer, Use use) {
    if (unused_owners_.empty()) {
        unused_owners_.push_back(static_cast<Owner>(places_.size()));
        places_.emplace_back();
    }
    const Owner owner = unused_owners_.back();
    unused_owners_.pop_back();
    places_[owner] = by_age_.insert(by_age_.end(), {owner, {.transfer = transfer, .dirty = use == Use::write}});
    return owner;
}

bool L2Cache::has_preloaded(std::size_t region) const {
    const auto found = std::ranges::find(preloaded_, region, &Preloaded::region);
    return found != preloaded_.end() && found->bytes > 0;
}

Bytes L2Cache::claim_preloaded(std::size_t region, Bytes bytes) {
    const auto found = std::ranges::find(preloaded_, region, &Preloaded::region);
    if (found == preloaded_.end()) return 0;
    const Bytes claimed = std::min(bytes, found->bytes);
    found->bytes -= claimed;
    return claimed;
}

Bytes L2Cache::evict() {
    while (used_ > capacity_ && !preloaded_.empty()) {
        used_ -= claim_preloaded(preloaded_.back().region, used_ - capacity_);
        if (preloaded_.back().bytes == 0) preloaded_.pop_back();
    }
    Bytes written_back = 0;
    for (; used_ > capacity_; by_age_.pop_front()) {
        const Owner oldest = by_age_.front().first;
        const Piece& piece = by_age_.front().second;
        sectors_.update(piece.transfer, [oldest](Owner owner, Count /*sectors*/) {
            return owner == oldest ? SectorMap::nobody : owner;
        });
        unused_owners_.push_back(oldest);
        used_ -= piece.bytes;
        if (piece.dirty) written_back += piece.bytes;
    }
    return written_back;
}

}  // namespace cubesim
