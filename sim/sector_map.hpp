// A number for each sector of global memory, stored only where there is one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

/// The least that L2 fetches or keeps, which is a whole line.
constexpr Bytes sector_bytes = 512;

class SectorMap {
public:
    using Owner = std::uint32_t;
    static constexpr Owner nobody = 0;

    /// Null where no sector of its page has an owner.
    const Owner* entry_of(const Address& address) const {
        const std::size_t sector = static_cast<std::size_t>(address.offset) / sector_bytes;
        const std::size_t index = sector / page_sectors;
        if (address.region >= pages_.size() || index >= pages_[address.region].size()) return nullptr;
        const std::unique_ptr<Page>& page = pages_[address.region][index];
        return page ? &page->owners[sector % page_sectors] : nullptr;
    }
    Owner owner_of(const Address& address) const {
        const Owner* entry = entry_of(address);
        return entry != nullptr ? *entry : nobody;
    }

    /// Calls visit(owner, sectors) for each run of sectors with one owner, and gives the run to the owner that it
    /// returns. A sector that two rows share is visited once.
    template <class Visit>
    void update(const Access& access, Visit visit) {
        const bool is_dense = access.pitch <= access.bytes;
        const Bytes row_bytes = is_dense ? access.end() - access.start.offset : access.bytes;
        const std::span pages = pages_up_to(access.start.region, access.end());
        std::size_t sector = 0;
        auto start = static_cast<std::size_t>(access.start.offset);
        for (Count rows = is_dense ? 1 : access.rows; rows > 0; --rows, start += access.pitch) {
            const std::size_t end = (start + row_bytes + sector_bytes - 1) / sector_bytes;
            for (sector = std::max(sector, start / sector_bytes); sector < end;) {
                const std::size_t on_page = std::min(end - sector, page_sectors - sector % page_sectors);
                update_page(pages[sector / page_sectors], sector % page_sectors, on_page, visit);
                sector += on_page;
            }
        }
    }

private:
    static constexpr std::size_t page_sectors = 1024;

    struct Page {
        std::array<Owner, page_sectors> owners{};
        Count owned = 0;
    };

    std::span<std::unique_ptr<Page>> pages_up_to(std::size_t region, Bytes offset) {
        const auto index = static_cast<std::size_t>(offset / sector_bytes) / page_sectors;
        if (region >= pages_.size()) pages_.resize(region + 1);
        if (index >= pages_[region].size()) pages_[region].resize(index + 1);
        return std::span(pages_[region]).first(index + 1);
    }

    template <class Visit>
    void update_page(std::unique_ptr<Page>& page, std::size_t first, std::size_t sectors, Visit& visit) {
        if (!page) page = spare_ ? std::move(spare_) : std::make_unique<Page>();
        const std::span owners = std::span(page->owners).subspan(first, sectors);
        for (auto run = owners.begin(); run != owners.end();) {
            const Owner before = *run;
            auto end = run + 1;
            // Most stretches are one run, which the host sees quickest by comparing them with themselves.
            if (end != owners.end() && owners.back() == before && std::equal(end, owners.end(), run))
                end = owners.end();
            while (end != owners.end() && *end == before) ++end;
            const Owner after = visit(before, end - run);
            if (after != before) {
                std::fill(run, end, after);
                if (before == nobody) page->owned += end - run;
                if (after == nobody) page->owned -= end - run;
            }
            run = end;
        }
        if (page->owned == 0) spare_ = std::move(page);
    }

    std::vector<std::vector<std::unique_ptr<Page>>> pages_;  ///< by region
    std::unique_ptr<Page> spare_;                            ///< an empty one
};

}  // namespace cubesim
