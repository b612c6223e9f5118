#include "sim/costs.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "model/isa/code_block.hpp"
#include "sim/ub_banks.hpp"

namespace cubesim {
namespace {

constexpr Bytes shortest_request = 128;

bool has_no_gaps(const Access& access) { return access.rows == 1 || access.pitch == access.bytes; }

/// A row that starts inside one line of L2 and runs on into the next writes two lines in part.
Count partial_lines(const Access& access, const Soc& soc) {
    const Bytes line = soc.l2_line_bytes;
    const auto straddles = [&](Count row) {
        const Bytes start = (access.start.offset + row * access.pitch) % line;
        return start != 0 && start + access.bytes > line;
    };
    if (access.pitch % line == 0) return straddles(0) ? 2 * access.rows : 0;
    Count partial = 0;
    for (Count row = 0; row < access.rows; ++row) partial += straddles(row) ? 2 : 0;
    return partial;
}

/// `busy` gives the time on the pipe for a set of requests.
Transfer transfer_taking(auto busy, const Access& access, Cost cost, const Soc& soc) {
    const Requests requests = requests_of(access, soc);
    Requests if_aligned = requests;
    if (!has_no_gaps(access)) {
        const auto lines = static_cast<double>(access.rows * ceil_div(access.bytes, soc.l2_line_bytes));
        if_aligned = {lines, lines, static_cast<double>(access.rows * round_up(access.bytes, shortest_request))};
    }
    cost.busy = busy(requests);
    cost.penalties = {Penalty::misaligned_rows, cost.busy - busy(if_aligned)};
    return {.access = access,
            .requests = requests,
            .if_aligned = if_aligned,
            .cost = cost,
            .miss_work = requests.lines * soc.cycles_in_ns(soc.miss_line_ns)};
}

/// Between two buffers of a core.
Cost cost_of(const Copy& op, const Soc& soc) {
    const Bytes bytes = source_of(op).total();
    if (op.dst.space == Space::ub) return {Cause::vector, bytes / soc.shuffle_bytes_per_cycle, soc.vector_latency};
    return {Cause::store, bytes / soc.store_bytes_per_cycle, soc.l0_latency};
}

Cost cost_of(const Fill& op, const Soc& soc) { return {Cause::l2, op.bytes / soc.l1_load_bytes_per_cycle, 0}; }

double rate_into(Space l0, const Soc& soc) {
    return l0 == Space::l0a ? soc.l0a_bytes_per_cycle : soc.l0b_bytes_per_cycle;
}

Cost cost_of(const Load2d& op, const Soc& soc) {
    const double rate =
        op.transpose && op.elements == DType::int4 ? soc.int4_transpose_bytes_per_cycle : rate_into(op.dst.space, soc);
    return {Cause::l1_to_l0, op.repeat * op.fractals_per_repeat() * fractal_bytes / rate, soc.l0_latency};
}

Cost cost_of(const Load3d& op, const Soc& soc) {
    return {Cause::l1_to_l0, soc.load3d_cycles + op.rows * op.columns / rate_into(op.space, soc), soc.l0_latency};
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
    const Cycles documented = vector_cycles(op);
    if (op.repeats > 1 && op.dst.pitch == 0 && op.reduce_to != ReduceTo::total)
        return {Cause::vector, documented * soc.chained_repeat_cycles, soc.vector_latency};
    if (soc.ub_bank_groups == 0)
        return {Cause::vector, documented * (reads_b(op.opcode) ? soc.two_input_repeat_cycles : 1), soc.vector_latency};

    // Slow arithmetic hides a conflict.
    const double repeats = documented * row_of(op.opcode).lanes_per_cycle / vector_lanes;
    const Cycles busy = std::max(documented, repeats * bank_cycles_per_repeat(op, soc));
    return {Cause::vector, busy, soc.vector_latency, {Penalty::bank_conflicts, busy - documented}};
}

Cost cost_of(const Gather& op, const Soc& soc) {
    return {Cause::vector, op.rows * round_up(op.columns, data_block_bytes) / soc.shuffle_bytes_per_cycle,
            soc.vector_latency};
}

Cost cost_of(const GatherAt& op, const Soc& soc) {
    return {Cause::vector, round_up(op.results().bytes, data_block_bytes) / soc.shuffle_bytes_per_cycle,
            soc.vector_latency};
}

/// Adds the cost unless it is among the latest.
std::uint32_t index_of(const Cost& cost, std::vector<Cost>& costs) {
    constexpr std::ptrdiff_t max_searched = 32;
    const auto found = std::find(costs.end() - std::min(std::ssize(costs), max_searched), costs.end(), cost);
    const auto index = static_cast<std::uint32_t>(found - costs.begin());
    if (found == costs.end()) costs.push_back(cost);
    return index;
}

std::uint32_t number_of(const Flag& flag) {
    const std::size_t pair = static_cast<std::size_t>(flag.from) * all_pipes.size() + static_cast<std::size_t>(flag.to);
    return static_cast<std::uint32_t>(pair * flags_per_pipe_pair + flag.id);
}

bool form_a_sync(const Decoded& first, const Decoded& second) {
    return first.kind == Decoded::Kind::set && second.kind == Decoded::Kind::wait && first.index == second.index &&
           first.pipe != Pipe::mte3 && first.to != Pipe::mte3;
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

Requests requests_of(const Access& access, const Soc& soc) {
    const Bytes line = soc.l2_line_bytes;
    if (has_no_gaps(access)) {
        const auto lines = static_cast<double>(ceil_div(access.start.offset % line + access.total(), line));
        return {lines, lines, static_cast<double>(round_up(access.total(), shortest_request))};
    }
    // Rows start at every multiple of `step` equally often, so a row touches pieces of `size` worth this many bytes.
    const Bytes step = std::gcd(access.pitch, line);
    const Bytes spanned = round_up(access.start.offset % step + access.bytes, step);
    const auto touched = [&](Bytes size) { return static_cast<double>(access.rows * (spanned + size - step)); };
    const Bytes request = step > shortest_request ? line : std::min(line, shortest_request);
    const bool is_aligned = (access.start.offset | access.pitch) % shortest_request == 0;
    return {touched(request) / request, touched(line) / line,
            is_aligned ? access.rows * round_up(access.bytes, shortest_request) : touched(line)};
}

Bytes cost_period(const Soc& soc) { return std::lcm(soc.l2_line_bytes, shortest_request); }

Transfer transfer_of(const Copy& op, const Soc& soc) {
    if (op.dst.space == Space::gm) {
        const auto busy = [&](const Requests& requests) { return requests.bytes / soc.store_bytes_per_cycle; };
        return transfer_taking(busy, target_of(op), {Cause::store, 0, soc.store_latency}, soc);
    }
    const double rate = op.dst.space == Space::l1 ? soc.l1_load_bytes_per_cycle : soc.ub_load_bytes_per_cycle;
    const auto busy = [&](const Requests& requests) { return std::max(requests.bytes / rate, soc.min_load_cycles); };
    Transfer load = transfer_taking(busy, source_of(op), {Cause::l2, 0, soc.load_latency}, soc);
    load.bypass_l2 = op.bypass_l2;
    return load;
}

Transfer transfer_of(const Nd2Nz& op, const Soc& soc) {
    const Access source = source_of(op);
    const auto requests_made = [&](const Requests& requests) { return std::max<double>(op.rows, requests.count); };
    const auto busy = [&](const Requests& requests) {
        return std::max({requests.bytes / soc.nd2nz_bytes_per_cycle, requests_made(requests) * soc.row_cycles,
                         soc.min_load_cycles});
    };
    Transfer load = transfer_taking(busy, source, {Cause::l2, 0, soc.load_latency}, soc);
    load.bypass_l2 = op.bypass_l2;

    // Rows without gaps are read as one stretch, and have to be shifted only if they are not whole blocks.
    if (op.rows > 1 && op.pitch % (has_no_gaps(source) ? data_block_bytes : shortest_request) != 0) {
        const double shifted =
            has_no_gaps(source) ? load.requests.bytes / shortest_request : requests_made(load.requests);
        load.cost.busy += shifted * soc.unaligned_row_cycles;
        load.cost.penalties += {Penalty::misaligned_rows, shifted * soc.unaligned_row_cycles};
    }

    // The wait for a missing line hides the time for its request, but not that for its bytes.
    const Cycles hidden = load.requests.lines * soc.row_cycles - source.total() / soc.nd2nz_bytes_per_cycle;
    load.row_work = load.cost.busy;
    load.miss_work -= std::clamp(hidden, 0.0, load.row_work);
    return load;
}

Cost cost_of(const Fixpipe& op, const Soc& soc) {
    const Access target = target_of(op);
    const Cycles streaming = std::max(op.m * op.n / soc.sums_per_cycle, target.total() / soc.fixpipe_bytes_per_cycle);
    const Cycles straddling = partial_lines(target, soc) * soc.partial_line_cycles;
    return {Cause::fixpipe, streaming + straddling, soc.fixpipe_latency, {Penalty::misaligned_rows, straddling}};
}

BlockCosts costs_of(std::span<const Instruction> code, const Soc& soc) {
    using enum Decoded::Kind;
    BlockCosts block;
    std::size_t global_uses = 0;
    const auto decode_load = [&](const auto& op) -> Decoded {
        block.loads.push_back({global_uses, transfer_of(op, soc)});
        return {.kind = load, .index = static_cast<std::uint32_t>(block.loads.size() - 1)};
    };
    const auto costing = [&](const Cost& cost, Decoded decoded) {
        decoded.index = index_of(cost, block.costs);
        return decoded;
    };
    const auto decode = [&]<class Op>(const Op& op) -> Decoded {
        if constexpr (std::is_base_of_v<Flag, Op>) {
            return {
                .kind = std::is_same_v<Op, SetFlag> ? set : wait, .pipe = op.from, .to = op.to, .index = number_of(op)};
        } else if constexpr (std::is_same_v<Op, Barrier>) {
            return {op.pipe ? barrier : other, op.runs_on()};
        } else if constexpr (std::is_same_v<Op, ScalarWork>) {
            return costing({.busy = static_cast<Cycles>(op.instructions)},
                           {op.kind == ScalarWork::Kind::loop ? loop : other});
        } else if constexpr (std::is_same_v<Op, ScalarOp>) {
            return costing({.busy = soc.issue_cycles}, {scalar});
        } else if constexpr (std::is_same_v<Op, ScalarLoad>) {
            return costing({.busy = soc.vector_latency}, {op.src.space == Space::gm ? other : scalar});
        } else if constexpr (std::is_same_v<Op, ScalarStore>) {
            return costing({.busy = soc.issue_cycles}, {op.dst.space == Space::gm ? other : scalar});
        } else if constexpr (std::is_same_v<Op, Mmad>) {
            return costing(cost_of(op, soc), {.kind = mmad, .unit_flag = op.unit_flag});
        } else if constexpr (std::is_same_v<Op, Nd2Nz>) {
            return decode_load(op);
        } else if constexpr (std::is_same_v<Op, Copy>) {
            if (op.src.space == Space::gm) return decode_load(op);
            if (op.dst.space == Space::gm) return {};
            // MTE3 may still have stores to run first.
            return costing(cost_of(op, soc), {op.runs_on() == Pipe::mte3 ? other : work, op.runs_on()});
        } else if constexpr (OnlyOrders<Op> || std::is_same_v<Op, Fixpipe> || std::is_same_v<Op, ScalarFlush>) {
            return {};
        } else {
            return costing(cost_of(op, soc), {work, op.runs_on()});
        }
    };
    block.decoded.reserve(code.size());
    for (const Instruction& instruction : code) {
        const Decoded decoded = std::visit(decode, instruction);
        if (!block.decoded.empty() && form_a_sync(block.decoded.back(), decoded)) block.decoded.back().kind = sync;
        block.decoded.push_back(decoded);
        count_traffic(instruction, block.traffic);
        if (Instruction copy = instruction; global_address(copy) != nullptr) ++global_uses;
    }
    return block;
}

}  // namespace cubesim
