// How the host holds global memory. An NZ input may come as plain rows, and is then blocked only if it has to be.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "model/units/core_state.hpp"

namespace cubesim {

/// Rows in the host's memory that a load turns into strips of L1.
struct HostRows {
    const std::byte* start = nullptr;
    Count rows = 0;   ///< further rows of the load are zero
    Bytes bytes = 0;  ///< of a row, which is filled up with zeros to a whole block
    Bytes pitch = 0;
    Bytes strip_pitch = block_bytes;  ///< between the blocks of a row
};

class InputLayouts {
public:
    /// `plain` lists the NZ inputs whose bytes in `chip` are plain rows.
    InputLayouts(ChipState& chip, std::span<const Region> regions, std::span<const std::size_t> plain);

    /// The rows that a load takes from an input, which no instruction can write. Empty for any other load.
    std::optional<HostRows> input_rows(const Copy& op) const;
    std::optional<HostRows> input_rows(const Nd2Nz& op) const;

    /// From now on the chip's pointer to the region leads to bytes in the region's own format. Any thread may call it.
    void require_own_format(std::size_t region) {
        if (layouts_[region].plain != nullptr) block(region);
    }

private:
    struct Layout {
        const std::byte* plain = nullptr;
        std::once_flag once;
        ByteBuffer blocked;
    };

    bool is_input(const Address& address) const {
        return address.space == Space::gm && regions_[address.region].is_input();
    }
    void block(std::size_t region);

    ChipState& chip_;
    std::span<const Region> regions_;
    std::vector<Layout> layouts_;
};

}  // namespace cubesim
