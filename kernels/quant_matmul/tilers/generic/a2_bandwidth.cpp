// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include "kernels/quant_matmul/tilers/generic/a2_bandwidth.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace cubesim {
namespace {

constexpr Bytes small_request = 128;
constexpr Bytes medium_request = 256;
constexpr Bytes large_request = 512;
constexpr double l2_requests_at_once = 4;
constexpr double collision_cycles = 0.03;

struct BandwidthParameters {
    double clock_ghz;
    double dram_rate;
    double core_dram_rate;
};

BandwidthParameters platform_of(const Sharing& sharing) {
    return sharing.full_l2 ? BandwidthParameters{1.8, 850, 37} : BandwidthParameters{1.5, 530, 27};
}

struct Bus {
    double latency;
    double requests_in_flight;
};

constexpr Bus l2_read_bus{236, 64};
constexpr Bus dram_read_bus{347, 64};
constexpr Bus write_bus{96, 48};

struct Requests {
    Count count = 0;
    Bytes bytes = 0;
    Count on_one_slice = 1;  ///< the most that meet in one slice of L2
};

TileRows as_one_row(const TileRows& tile) { return {1, tile.bytes(), tile.bytes()}; }

/// Requests that meet in one slice for a row that starts 0, 128, 256 or 384 bytes into a line.
std::array<Count, 4> read_conflicts_by_start(Bytes bytes) {
    const auto aligned = [](Bytes length) -> Count {
        if (length <= 128 || length == 256 || length >= 512) return 1;
        return length <= 384 ? 2 : 3;
    };
    const Count from_128 = bytes < 384 ? ceil_div(bytes, 128) : std::max<Count>(2, aligned(bytes - 384));
    const Count from_256 = bytes > 128 && bytes < 256 ? 2 : aligned(bytes - 256);
    return {aligned(bytes), from_128, from_256, aligned(bytes - 128)};
}

Count read_conflicts(const TileRows& tile) {
    const std::array<Count, 4> by_start = read_conflicts_by_start(tile.row_bytes);
    if (tile.rows == 1) return by_start[0];
    if (tile.pitch % small_request != 0) return std::ranges::max(by_start) + 1;
    // Going down by 128 bytes a row, the vendor counts one start more than the rows have.
    const Count rows = tile.rows + (tile.pitch % large_request == 384 ? 1 : 0);
    Count maximum = 0;
    for (Count row = 0; row < std::min<Count>(rows, 4); ++row) {
        maximum = std::max(maximum, by_start.at(row * tile.pitch % large_request / small_request));
    }
    return maximum;
}

Requests read_requests(TileRows tile) {
    const bool short_rows = tile.row_bytes % data_block_bytes == 0 && tile.row_bytes <= 256 && tile.row_bytes != 96;
    if (tile.row_bytes == tile.pitch && short_rows) tile = as_one_row(tile);
    Requests requests{.on_one_slice = read_conflicts(tile)};
    if (tile.pitch % medium_request == small_request) tile.pitch = tile.pitch % 384 == 0 ? 384 : small_request;
    for (Count row = 0; row < tile.rows; ++row) {
        const Bytes end = row * tile.pitch + tile.row_bytes;
        for (Bytes address = row * tile.pitch; address < end; ++requests.count) {
            const auto fits = [&](Bytes size) { return address % size == 0 && address + size <= end; };
            const Bytes size = fits(large_request)    ? large_request
                               : fits(medium_request) ? medium_request
                                                      : small_request;
            requests.bytes += size;
            address = round_down(address, small_request) + size;
        }
    }
    return requests;
}

Count write_conflicts(const TileRows& tile) {
    const Bytes bytes = tile.row_bytes;
    if (tile.pitch % small_request != 0) {
        if (bytes <= small_request) return 2;
        if (bytes <= medium_request) return 3;
        return bytes <= medium_request + small_request ? 5 : 6;
    }
    const auto aligned = [](Bytes length) -> Count {
        if (length <= 128 || length == 256) return 1;
        return length > 384 && length < 512 ? 3 : 2;
    };
    return std::max(aligned(bytes), aligned(bytes - large_request));
}

Requests write_requests(TileRows tile) {
    if (tile.row_bytes == tile.pitch && tile.row_bytes <= medium_request) tile = as_one_row(tile);
    Requests requests{.on_one_slice = write_conflicts(tile)};
    const Count whole = tile.row_bytes / medium_request;
    const Bytes rest = tile.row_bytes % medium_request;
    for (Count row = 0; row < tile.rows; ++row) {
        const Bytes start = row * tile.pitch;
        const Bytes misalignment = start % small_request;
        const Count per_whole = start % medium_request == 0 ? 1 : misalignment == 0 ? 2 : 3;
        requests.count += per_whole * whole + (rest == 0 ? 0 : ceil_div(rest + misalignment, small_request));
    }
    return requests;
}

double bus_rate(const TileRows& tile, const Requests& requests, const Sharing& sharing, Bus bus) {
    const double steady = tile.bytes() * bus.requests_in_flight / (bus.latency * requests.count);
    const double cycles = static_cast<double>(sharing.readers) * tile.bytes() / steady;
    const double efficiency = tile.row_bytes == data_block_bytes && tile.pitch == data_block_bytes ? 1 : 0.75;
    return steady * (cycles / (cycles + bus.latency / 2)) * efficiency;
}

/// Requests queue for the slices of L2, and those that meet in one collide. The more data the cores ask for at once,
/// the more it spreads over the slices; that curve's coefficients are the vendor's.
double slice_rate(const TileRows& tile, const Requests& requests, const Sharing& sharing) {
    const auto peers = static_cast<double>(sharing.readers_at_once);
    const double queueing =
        static_cast<double>(requests.count) * sharing.cores / l2_requests_at_once / platform_of(sharing).clock_ghz;
    const double spread =
        1 - 0.91 * std::exp(-0.053 * peers * tile.rows * std::max(tile.row_bytes, small_request) / 1e6);
    const double collisions = collision_cycles * peers * (requests.on_one_slice - 1) * requests.count / spread;
    return tile.bytes() / (queueing + collisions);
}

double l2_rate(const TileRows& tile, const Requests& requests, const Sharing& sharing, Bus bus) {
    constexpr double chip_rate = 2550;
    constexpr double port_rate = 128;
    return std::min({chip_rate / sharing.cores, port_rate, bus_rate(tile, requests, sharing, bus),
                     slice_rate(tile, requests, sharing)});
}

}  // namespace

ReadRates estimate_read_rates(const TileRows& tile, const Sharing& sharing) {
    const Requests requests = read_requests(tile);
    const BandwidthParameters platform = platform_of(sharing);
    const double useful = static_cast<double>(tile.bytes()) / requests.bytes;
    return {l2_rate(tile, requests, sharing, l2_read_bus),
            std::min({platform.dram_rate / sharing.cores, platform.core_dram_rate,
                      bus_rate(tile, requests, sharing, dram_read_bus), slice_rate(tile, requests, sharing),
                      l2_requests_at_once * large_request / sharing.cores / platform.clock_ghz * useful})};
}

double estimate_write_rate(const TileRows& tile, const Sharing& sharing) {
    return l2_rate(tile, write_requests(tile), sharing, write_bus);
}

}  // namespace cubesim
