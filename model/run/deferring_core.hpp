// A core that puts off the loads of inputs into L1. An input cannot change during a program, so L1 need only remember
// which rows a load stands for. LOAD3D and LOAD2DT then fill L0 straight from those, and most loads are overwritten
// before the host has made them. Any other instruction that touches their bytes has them made first.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "model/units/core_state.hpp"

namespace cubesim {

// How the host holds global memory. An NZ input may come as plain rows, and is then blocked only if it has to be.
// Likewise, an input that comes in parts is put together only if it has to be.

/// Rows in the host's memory that a load turns into strips of L1.
struct HostRows {
    const std::byte* start = nullptr;
    Count rows = 0;   ///< further rows of the load are zero
    Bytes bytes = 0;  ///< of a row, which is filled up with zeros to a whole block
    Bytes pitch = 0;
    Bytes strip_pitch = data_block_bytes;  ///< between the blocks of a row
};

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
};

class DeferringCore {
public:
    DeferringCore(ChipState& chip, InputLayouts& inputs, CoreKind kind) : core_(chip, kind), inputs_(inputs) {}

    /// Every later instruction finds what it would after execute().
    void run(const Instruction& instruction);

    /// For when a region is to stop being an input.
    void make_all_loads() {
        while (!deferred_.empty()) make_load(0);
    }
    /// Its L1 is up to date only after that.
    CoreState& state() { return core_; }

private:
    struct Load {
        Access target;  ///< each of its runs is a strip
        HostRows source;
    };

    /// Where the next MMAD's part of the weight was expected to lie.
    struct WeightGuess {
        HostRows last_tiles;  ///< those that L0B has taken straight from the weight since the last MMAD
        std::uintptr_t address = 0;
        bool was_right = false;

        /// Notes that these tiles are read, and returns whether those of this MMAD began at `address`.
        bool confirm(const HostRows& tiles);
    };

    /// Each either deals with the instruction, or changes nothing and returns false.
    bool take_shortcut(const Copy& op);
    bool take_shortcut(const Nd2Nz& op);
    bool take_shortcut(const Load2d& op);
    bool take_shortcut(const Load3d& op);
    static bool take_shortcut(const auto& /*op*/) { return false; }

    void guess_next_loads(const Load2d& op);
    void guess_next_loads(const Mmad& op);
    static void guess_next_loads(const auto& /*op*/) {}

    void zero_unused_rows(const Nd2Nz& op);
    const Load* latest_load_under(const Access& access) const;
    std::optional<HostRows> rows_behind(const Access& strips) const;
    void defer(const Load& load);
    void prepare(const Access& access);
    void make_loads_under(const Access& access, std::size_t older_than);
    void make_load(std::size_t index);

    CoreState core_;
    InputLayouts& inputs_;
    std::vector<Load> deferred_;  ///< oldest first; where two overlap, the later one counts
    WeightGuess weight_guess_;
    Bytes written_l1_ = 0;  ///< the host has written no byte of L1 from here on
};

}  // namespace cubesim
