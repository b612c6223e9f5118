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

    Owner owner_of(const Address& address) {
        const std::unique_ptr<Page>& page = page_at(address.region, address.offset / sector_bytes);
        return page ? page->owners[address.offset / sector_bytes % page_sectors] : nobody;
    }

    /// Calls visit(owner, sectors) for each run of sectors with one owner, and gives the run to the owner that it
    /// returns. A sector that two rows share is visited once.
    template <class Visit>
    void update(const Access& access, Visit visit) {
        const bool is_dense = access.pitch <= access.bytes;
        const Bytes row_bytes = is_dense ? access.end() - access.start.offset : access.bytes;
        Count sector = 0;
        for (Count row = 0; row < (is_dense ? 1 : access.rows); ++row) {
            const Bytes start = access.start.offset + row * access.pitch;
            const Count end = ceil_div(start + row_bytes, sector_bytes);
            for (sector = std::max(sector, start / sector_bytes); sector < end;) {
                const Count on_page = std::min(end - sector, page_sectors - sector % page_sectors);
                update_page(page_at(access.start.region, sector), sector % page_sectors, on_page, visit);
                sector += on_page;
            }
        }
    }

private:
    static constexpr Count page_sectors = 1024;

    struct Page {
        std::array<Owner, page_sectors> owners{};
        Count owned = 0;
    };

    std::unique_ptr<Page>& page_at(std::size_t region, Count sector) {
        const auto index = static_cast<std::size_t>(sector / page_sectors);
        if (region >= pages_.size()) pages_.resize(region + 1);
        if (index >= pages_[region].size()) pages_[region].resize(index + 1);
        return pages_[region][index];
    }

    template <class Visit>
    static void update_page(std::unique_ptr<Page>& page, Count first, Count sectors, Visit& visit) {
        if (!page) page = std::make_unique<Page>();
        const std::span owners = std::span(page->owners).subspan(first, sectors);
        for (auto run = owners.begin(); run != owners.end();) {
            const Owner before = *run;
            const auto end = std::find_if(run + 1, owners.end(), [before](Owner each) { return each != before; });
            const Owner after = visit(before, end - run);
            if (after != before) {
                std::fill(run, end, after);
                if (before == nobody) page->owned += end - run;
                if (after == nobody) page->owned -= end - run;
            }
            run = end;
        }
        if (page->owned == 0) page.reset();
    }

    std::vector<std::vector<std::unique_ptr<Page>>> pages_;  ///< by region
};

}  // namespace cubesim
