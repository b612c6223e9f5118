// The bandwidth model inside the A2/A3 planner's estimate. It only ranks plans; cubesim's own timing never uses it.
#pragma once

#include "base/quantities.hpp"

namespace cubesim {

/// A tile in global memory. Row i starts at address i * pitch.
struct TileRows {
    Count rows = 0;
    Bytes row_bytes = 0;
    Bytes pitch = 0;

    Bytes bytes() const { return rows * row_bytes; }
};

struct Sharing {
    bool full_l2 = true;  ///< selects the platform's rates
    Count cores = 1;
    Count readers = 1;          ///< cores that need this tile
    Count readers_at_once = 1;  ///< those that ask for it at the same time
};

/// Bytes per cycle and core.
struct ReadRates {
    double from_l2 = 0;
    double from_dram = 0;
};

ReadRates estimate_read_rates(const TileRows& tile, const Sharing& sharing);
double estimate_write_rate(const TileRows& tile, const Sharing& sharing);

}  // namespace cubesim
