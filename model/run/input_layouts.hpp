// How the host holds global memory. An NZ input may come as plain rows, and is then blocked only if it has to be.
// Likewise, an input that comes in parts is put together only if it has to be.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "model/host/host_rows.hpp"
#include "model/host/panel_cache.hpp"
#include "model/units/core_state.hpp"

namespace cubesim {

class InputLayouts {
public:
    /// `plain` lists the NZ inputs whose bytes in `chip` are plain rows.
    InputLayouts(ChipState& chip, std::span<const Region> regions, std::span<const std::size_t> plain);

    void hold_in_parts(std::size_t region, std::span<const std::byte* const> parts) { layouts_[region].parts = parts; }

    /// The rows that a load takes from an input, which no instruction can write. Empty for any other load.
    std::optional<HostRows> input_rows(const Copy& op) const;
    std::optional<HostRows> input_rows(const Nd2Nz& op) const;

    /// From now on the chip's pointer to the region leads to bytes in the region's own format. Any thread may call it.
    void require_own_format(std::size_t region) {
        if (layouts_[region].plain != nullptr || !layouts_[region].parts.empty()) block(region);
    }

    PanelCache& panels() { return panels_; }

private:
    struct Layout {
        const std::byte* plain = nullptr;
        std::span<const std::byte* const> parts;
        std::once_flag once;
        ByteBuffer blocked;
    };

    bool is_input(const Address& address) const {
        return address.space == Space::gm && regions_[address.region].is_input();
    }
    /// The byte at this offset in the region as it was given.
    const std::byte* given(std::size_t region, Bytes offset) const;
    void block(std::size_t region);

    ChipState& chip_;
    std::span<const Region> regions_;
    std::vector<Layout> layouts_;
    PanelCache panels_;
};

}  // namespace cubesim
