#include "sim/costs.hpp"

#include <algorithm>
#include <numeric>

namespace cubesim {
namespace {

constexpr Bytes least_request_bytes = 128;

}  // namespace

Bytes carried_bytes(const Access& access, const Soc& soc) {
    if (access.rows == 1 || access.pitch == access.bytes) return round_up(access.total(), least_request_bytes);
    if ((access.start.offset | access.pitch) % least_request_bytes == 0)
        return access.rows * round_up(access.bytes, least_request_bytes);
    // Rows start at every multiple of `step` in a line equally often.
    const Bytes step = std::gcd(access.pitch, soc.l2_line_bytes);
    return access.rows * (round_up(access.start.offset % step + access.bytes, step) + soc.l2_line_bytes - step);
}

Count requested_lines(const Access& access, const Soc& soc) {
    const Bytes line = soc.l2_line_bytes;
    if (access.pitch == access.bytes) return ceil_div(access.start.offset % line + access.total(), line);
    if (access.pitch % line == 0) return access.rows * ceil_div(access.start.offset % line + access.bytes, line);
    Count lines = 0;
    for (Count row = 0; row < access.rows; ++row)
        lines += ceil_div((access.start.offset + row * access.pitch) % line + access.bytes, line);
    return lines;
}

Count partial_lines(const Access& access, const Soc& soc) {
    const Bytes line = soc.l2_line_bytes;
    Count partial = 0;
    for (Count row = 0; row < access.rows; ++row) {
        const Bytes start = (access.start.offset + row * access.pitch) % line;
        if (start != 0 && start + access.bytes > line) partial += 2;
    }
    return partial;
}

Cost cost_of(const Copy& op, const Soc& soc) {
    if (op.src.space == Space::gm) {
        const double rate = op.dst.space == Space::l1 ? soc.l1_load_bytes_per_cycle : soc.ub_load_bytes_per_cycle;
        return {Cause::l2, carried_bytes(source_of(op), soc) / rate, soc.load_latency};
    }
    const Bytes bytes = source_of(op).total();
    if (op.dst.space == Space::ub) return {Cause::vector, bytes / soc.shuffle_bytes_per_cycle, soc.vector_latency};
    if (op.dst.space == Space::l1) return {Cause::store, bytes / soc.store_bytes_per_cycle, soc.l0_latency};
    return {Cause::store, carried_bytes(target_of(op), soc) / soc.store_bytes_per_cycle, soc.store_latency};
}

Cost cost_of(const Nd2Nz& op, const Soc& soc) {
    const Cycles streaming =
        std::max(carried_bytes(source_of(op), soc) / soc.nd2nz_bytes_per_cycle, op.rows * soc.row_cycles);
    const Cycles realigning = op.pitch % block_bytes != 0 ? op.rows * soc.unaligned_row_cycles : 0;
    return {Cause::l2, streaming + realigning, soc.load_latency};
}

Cost cost_of(const Fixpipe& op, const Soc& soc) {
    const Access target = target_of(op);
    const Cycles streaming = std::max(op.m * op.n / soc.sums_per_cycle, target.total() / soc.fixpipe_bytes_per_cycle);
    return {Cause::fixpipe, streaming + partial_lines(target, soc) * soc.partial_line_cycles, soc.fixpipe_latency};
}

}  // namespace cubesim
