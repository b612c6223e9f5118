#include "sim/costs.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace cubesim {
namespace {

constexpr Bytes least_request_bytes = 128;

Cost cost_of(const Fill& op, const Soc& soc) { return {Cause::l2, op.bytes / soc.l1_load_bytes_per_cycle, 0}; }

Cost cost_of(const Load2d& op, const Soc& soc) {
    const double rate = op.dst.space == Space::l0a ? soc.l0a_bytes_per_cycle : soc.l0b_bytes_per_cycle;
    return {Cause::l1_to_l0, op.repeat * (op.transpose ? 2 : 1) * fractal_bytes / rate, soc.l0_latency};
}

Cost cost_of(const Load3d& op, const Soc& soc) {
    return {Cause::l1_to_l0, soc.load3d_cycles + op.rows * op.columns / soc.l0a_bytes_per_cycle, soc.l0_latency};
}

Cost cost_of(const LoadTable& op, const Soc& soc) {
    return {Cause::l1_to_l0, op.bytes / soc.table_bytes_per_cycle, soc.l0_latency};
}

/// One cycle for each pair of fractals.
Cost cost_of(const Mmad& op, const Soc& soc) {
    const Fractals fractals = ceil_div(op.m, fractal_rows) * ceil_div(op.n, fractal_rows) * op.depth();
    return {Cause::cube, static_cast<Cycles>(fractals), soc.mmad_latency};
}

Cost cost_of(const BiasToL0c& op, const Soc& soc) {
    return {Cause::vector, op.fractals * fractal_rows * fractal_rows / soc.sums_per_cycle, soc.vector_latency};
}

Cost cost_of(const L0cToUb& op, const Soc& soc) {
    return {Cause::fixpipe, op.strips * op.rows * fractal_rows / soc.sums_per_cycle, soc.vector_latency};
}

Cost cost_of(const VectorOp& op, const Soc& soc) {
    Cycles each = reads_b(op.opcode) ? soc.two_input_repeat_cycles : 1;
    if (op.repeats > 1 && op.dst.pitch == 0) each = soc.chained_repeat_cycles;
    return {Cause::vector, vector_cycles(op) * each, soc.vector_latency};
}

Cost cost_of(const Gather& op, const Soc& soc) {
    return {Cause::vector, op.rows * round_up(op.columns, block_bytes) / soc.shuffle_bytes_per_cycle,
            soc.vector_latency};
}

/// An instruction moves the bytes of the first operand that it reads to the place that it writes.
void count_traffic(const Instruction& instruction, Traffic& traffic) {
    std::optional<Access> source;
    Space target = Space::gm;
    for_each_access(instruction, [&](const Access& access) {
        if (access.use != Use::read) target = access.start.space;
        if (access.use == Use::read && !source) source = access;
    });
    if (!source) return;
    if (target == Space::l1) traffic.l1_written += source->total();
    if (target == Space::l0a) traffic.l0a_written += source->total();
    if (target == Space::l0b) traffic.l0b_written += source->total();
    if (target == Space::ub && source->start.space == Space::gm) traffic.ub_written += source->total();
    // The fixpipe leaves the padding of its fractals behind.
    const auto* fixpipe = std::get_if<Fixpipe>(&instruction);
    if (source->start.space == Space::l0c)
        traffic.l0c_read += fixpipe ? fixpipe->m * fixpipe->n * sum_bytes : source->total();
}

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

BlockCosts costs_of(std::span<const Instruction> code, const Soc& soc) {
    using enum Decoded::Kind;
    const auto decode = [&]<class Op>(const Op& op) -> Decoded {
        if constexpr (std::is_base_of_v<Flag, Op>) {
            return {{}, std::is_same_v<Op, SetFlag> ? set : wait, op.from, op.to, static_cast<std::uint8_t>(op.id)};
        } else if constexpr (std::is_same_v<Op, Barrier>) {
            return {{}, op.pipe ? barrier : other, op.runs_on()};
        } else if constexpr (std::is_same_v<Op, ScalarWork>) {
            return {{.busy = static_cast<Cycles>(op.instructions)}, op.kind == ScalarWork::Kind::loop ? loop : other};
        } else if constexpr (OnlyOrders<Op> || requires { requires Op::runs_on() == Pipe::scalar; }) {
            return {};
        } else {
            // These may depend on other pipes, or on the memory system.
            const bool depends = std::is_same_v<Op, Mmad> || op.runs_on() == Pipe::mte2 || op.runs_on() == Pipe::mte3 ||
                                 op.runs_on() == Pipe::fixpipe;
            return {cost_of(op, soc), depends ? other : work, op.runs_on()};
        }
    };
    BlockCosts block;
    block.decoded.reserve(code.size());
    for (const Instruction& instruction : code) {
        block.decoded.push_back(std::visit(decode, instruction));
        count_traffic(instruction, block.traffic);
    }
    return block;
}

}  // namespace cubesim
