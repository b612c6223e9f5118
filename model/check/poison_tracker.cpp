#include "model/check/poison_tracker.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/tensor.hpp"
#include "model/host/fractal_layout.hpp"
#include "model/host/int8_product.hpp"
#include "model/isa/checked_program.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// The taint of poison whose source is not on record.
constexpr Taint unknown_source = never_written - 1;

bool has_nz_padding(const Region& region) { return region.bytes() != region.shape.bytes(Format::nd); }

void mark_nz_padding(const MatrixShape& shape, ShadowBuffer& buffer) {
    const Bytes strip_bytes = shape.nz_height() * data_block_bytes;
    const Count strips = ceil_div(shape.row_bytes, data_block_bytes);
    const Bytes used = shape.rows * data_block_bytes;
    if (used < strip_bytes)
        buffer.mark({"rows", Use::write, in_gm(0, used), strip_bytes - used, shape.batches * strips, strip_bytes},
                    never_written);
    const Bytes ragged = shape.row_bytes % data_block_bytes;
    for (Count batch = 0; ragged > 0 && batch < shape.batches; ++batch) {
        const Address last_strip = in_gm(0, ((batch + 1) * strips - 1) * strip_bytes);
        buffer.mark(
            {"columns", Use::write, last_strip + ragged, data_block_bytes - ragged, shape.rows, data_block_bytes},
            never_written);
        check_interrupt();
    }
}

// How each instruction passes poison on. `shadow` holds a Taint in place of each byte and of each register.
// A result takes the largest taint among its sources, which is as good a witness as any other.

Taint taint_in(const std::byte* bytes, Bytes count, Taint encoding = 0) {
    Taint found = untainted;
    for (Bytes i = 0; i < count; ++i) found = std::max<Taint>(found, load<Taint>(bytes, i) ^ encoding);
    return found;
}

Taint taint_in(DType dtype, const std::byte* array, Elements index = 0) {
    return taint_in(array + index * size_of(dtype), size_of(dtype));
}

Taint taint_in(const Scalar& scalar, CoreState& shadow) { return static_cast<Taint>(shadow.scalar(scalar.source)); }

Taint taint_in_scale(const Conversion& conversion, const std::byte* table, Elements column, CoreState& shadow) {
    if (conversion.per_channel) return taint_in(DType::uint64, table, column);
    return conversion.reads_register() ? taint_in(Register::scale, shadow) : untainted;
}

/// The cube ignores what lies beyond m, n and k, and its results there mean nothing.
std::vector<Taint> taints_of_rows(const Mmad& op, const Int8Product& product) {
    std::vector<Taint> rows(round_up(op.m, fractal_rows), never_written);
    std::fill_n(rows.begin(), op.m, untainted);
    const Bytes step_bytes = op.is_vector_mode() ? data_block_bytes : fractal_bytes;
    for (Fractals step = 0; step < product.depth; ++step) {
        const Elements depths = std::min(data_block_bytes, bytes_for(op.k, op.operands) - step * data_block_bytes);
        for (Elements row = 0; row < op.m; ++row)
            rows[row] = std::max(rows[row], taint_in(product.a_row(row) + step * step_bytes, depths));
    }
    return rows;
}

std::vector<Taint> taints_of_columns(const Mmad& op, const Int8Product& product, const std::byte* biases) {
    std::vector<Taint> columns(round_up(op.n, fractal_rows), never_written);
    for (Elements column = 0; column < op.n; ++column)
        columns[column] = op.start == SumsFrom::bias_table ? taint_in(DType::int32, biases, column) : untainted;
    for (Fractals step = 0; step < product.depth; ++step) {
        const Elements depths = std::min(data_block_bytes, bytes_for(op.k, op.operands) - step * data_block_bytes);
        for (Fractals strip = 0; strip < product.columns; ++strip) {
            const std::byte* fractal = product.b_fractal(step, strip);
            if (taint_in(fractal, fractal_bytes, l0b_bias) == untainted) continue;
            for (Elements i = 0; i < depths * fractal_rows; ++i) {
                Taint& column = columns[strip * fractal_rows + i % fractal_rows];
                column =
                    std::max(column, taint_in(fractal + l0b_offset(i / fractal_rows, i % fractal_rows), 1, l0b_bias));
            }
        }
    }
    return columns;
}

/// Whether it can give poison although every byte that it reads is data: from a register, or as padding.
bool brings_poison(const auto& /*op*/, CoreState& /*shadow*/) { return false; }
bool brings_poison(const Copy& op, CoreState& /*shadow*/) {
    return op.filler == Filler::junk && target_of(op).bytes > op.bytes;
}
bool brings_poison(const Mmad& op, CoreState& /*shadow*/) {
    return op.m % fractal_rows != 0 || op.n % fractal_rows != 0;
}
bool brings_poison(const Fixpipe& op, CoreState& shadow) {
    return op.conversion.reads_register() && taint_in(Register::scale, shadow) != untainted;
}
bool brings_poison(const L0cToUb& op, CoreState& shadow) {
    return op.conversion.reads_register() && taint_in(Register::scale, shadow) != untainted;
}
bool brings_poison(const VectorOp& op, CoreState& shadow) {
    return op.takes_scalar() && taint_in(op.scalar, shadow) != untainted;
}
bool brings_poison(const ScalarStore& op, CoreState& shadow) { return taint_in(op.src, shadow) != untainted; }
bool brings_poison(const ScalarOp& op, CoreState& shadow) {
    return taint_in(op.a, shadow) != untainted || taint_in(op.b, shadow) != untainted;
}

/// Moves need no rules of their own: the real units carry the taints. Arithmetic taints its results.
void spread_poison(const auto& move, CoreState& shadow) { execute(move, shadow); }

void spread_poison(const Copy& op, CoreState& shadow) {
    static_assert(never_written == 0xFF && untainted == 0, "the filler's junk and a pattern of 0 are their own taints");
    Copy move = op;
    move.pattern = 0;
    if (!op.atomic) return execute(move, shadow);
    for (Count burst = 0; burst < op.bursts; ++burst) {
        std::byte* dst = shadow.at(op.dst + burst * op.dst_pitch);
        const std::byte* src = shadow.at(op.src + burst * op.src_pitch);
        for (Bytes at = 0; at < op.bytes; at += size_of(op.atomic_type)) {
            const Bytes size = std::min(size_of(op.atomic_type), op.bytes - at);
            std::memset(dst + at, std::max(taint_in(dst + at, size), taint_in(src + at, size)), size);
        }
    }
}

/// A byte of transposed int4 comes from two depths of a column.
void spread_poison(const Load2d& op, CoreState& shadow) {
    if (!op.transpose || op.elements != DType::int4) return execute(op, shadow);
    for (Count i = 0; i < op.repeat; ++i) {
        const std::byte* tile =
            shadow.at(Space::l1, op.src + i * op.src_stride * op.fractals_per_repeat() * fractal_bytes);
        for (Elements column = 0; column < fractal_depth(DType::int4); ++column) {
            const Fractals place = i * (op.gap + 1) + column / fractal_rows * (op.pair_gap + 1);
            for (Bytes depths = 0; depths < data_block_bytes; ++depths) {
                const std::byte* even = tile + 2 * depths * data_block_bytes + column / 2;
                store<Taint>(shadow.at(op.dst + place * fractal_bytes), l0b_offset(depths, column % fractal_rows),
                             std::max(taint_in(even, 1), taint_in(even + data_block_bytes, 1)) ^ l0b_bias);
            }
        }
    }
}

void spread_poison(const LoadTable& op, CoreState& shadow) {
    if (!op.widens) return execute(op, shadow);
    for (Elements i = 0; i < op.bytes / float_bytes; ++i) {
        std::memset(shadow.at(op.table, op.dst + i * float_bytes),
                    taint_in(DType::float16, shadow.at(Space::l1, op.src), i), float_bytes);
    }
}

void spread_poison(const Mmad& op, CoreState& shadow) {
    const Int8Product product{shadow.at(Space::l0a, op.a),  shadow.at(Space::l0b, op.b),
                              shadow.at(Space::l0c, op.c),  op.m,
                              ceil_div(op.n, fractal_rows), op.depth()};
    vectorised(shadow.chip.host_isa, [&] {
        const std::vector<Taint> rows = taints_of_rows(op, product);
        const std::vector<Taint> columns = taints_of_columns(op, product, shadow.at(Space::bias_table, op.bias));
        const std::uint32_t kept = op.start == SumsFrom::l0c ? ~0U : 0U;
        constexpr std::uint32_t in_every_byte = 0x01010101;
        for (Fractals strip = 0; strip < product.columns; ++strip) {
            for (Elements row = 0; row < std::ssize(rows); ++row) {
                std::byte* sums = product.c_row(row, strip);
                for (Elements j = 0; j < fractal_rows; ++j) {
                    const std::uint32_t added = std::max(rows[row], columns[strip * fractal_rows + j]) * in_every_byte;
                    store(sums, j, std::max(load<std::uint32_t>(sums, j) & kept, added));
                }
            }
        }
    });
}

void spread_poison(const Fixpipe& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    for (Elements column = 0; column < op.n; ++column) {
        const Taint scale = taint_in_scale(op.conversion, shadow.at(Space::fixpipe_buffer, op.table), column, shadow);
        for (Elements row = 0; row < op.m; ++row) {
            std::byte* dst = shadow.at(op.dst + (row * op.pitch + column * size));
            const std::byte* sums =
                shadow.at(Space::l0c, op.src + (column / fractal_rows * op.height() + row) * sum_row_bytes);
            const Taint before = op.atomic ? taint_in(dst, size) : untainted;
            std::memset(dst, std::max({before, scale, taint_in(DType::int32, sums, column % fractal_rows)}), size);
        }
    }
}

void spread_poison(const L0cToUb& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    const std::byte* table = op.conversion.per_channel ? shadow.at(Space::ub, op.table) : nullptr;
    for (Elements column = 0; column < op.strips * fractal_rows; ++column) {
        const Taint scale = taint_in_scale(op.conversion, table, column, shadow);
        for (Elements row = 0; row < op.rows; ++row) {
            const std::byte* sums = shadow.at(Space::l0c, op.src + sum_row_offset(op.rows, row, column));
            std::byte* results = shadow.at(Space::ub, converted_row_offset(op, column / fractal_rows, row));
            std::memset(results + column % fractal_rows * size,
                        std::max(scale, taint_in(DType::int32, sums, column % fractal_rows)), size);
        }
    }
}

void spread_poison(const VectorOp& op, CoreState& shadow) {
    if (op.form() == VectorForm::spread || op.form() == VectorForm::copy) return execute(op, shadow);
    const Taint scalar = op.takes_scalar() ? taint_in(op.scalar, shadow) : untainted;
    // The two int4 of a byte share its taint.
    const Elements together = op.to == DType::int4 ? 2 : op.lanes_per_result();
    const Bytes result_size = op.result_bytes(together);
    const Count source_bits = row_of(op.from).bits;
    Taint result = untainted;
    for (Count repeat = 0; repeat < op.repeats; ++repeat) {
        const auto taint_at = [&](const VectorOperand& operand, Elements lane) {
            return taint_in(op.from, shadow.at(Space::ub, lane_offset(operand, repeat, lane * source_bits / 8)));
        };
        const Elements lanes = op.lanes_in(repeat);
        for (Elements first = 0, index = 0; first < lanes; first += together, ++index) {
            if (op.reduce_to != ReduceTo::total) result = scalar;
            bool is_written = false;
            for (Elements lane = first; lane < std::min(first + together, lanes); ++lane) {
                if (!op.mask.has(lane)) continue;
                is_written = op.reduce_to != ReduceTo::total || repeat == op.repeats - 1;
                if (reads_a(op.opcode)) result = std::max(result, taint_at(op.a, lane));
                if (reads_b(op.opcode)) result = std::max(result, taint_at(op.b, lane));
            }
            if (is_written)
                std::memset(shadow.at(Space::ub, lane_offset(op.dst, repeat, index * result_size)), result,
                            result_size);
        }
    }
}

/// The check knows no offset's value, so it takes each to point at data if any within reach is.
void spread_poison(const GatherAt& op, CoreState& shadow) {
    const Bytes size = size_of(op.dtype);
    Taint source = never_written;
    for (Elements index = 0; index < op.bytes / size; ++index)
        source = std::min(source, taint_in(op.dtype, shadow.at(Space::ub, op.first), index));
    for (Elements lane = 0; lane < op.lanes; ++lane) {
        const Taint offset = taint_in(DType::uint32, shadow.at(Space::ub, op.offsets), lane);
        std::memset(shadow.at(Space::ub, op.dst + lane * size), std::max(source, offset), size);
    }
}

void spread_poison(const ScalarLoad& op, CoreState& shadow) {
    shadow.scalar(op.dst) = taint_in(op.dtype, shadow.at(op.src));
}

void spread_poison(const ScalarStore& op, CoreState& shadow) {
    std::memset(shadow.at(op.dst), taint_in(op.src, shadow), size_of(op.dtype));
}

void spread_poison(const ScalarOp& op, CoreState& shadow) {
    shadow.scalar(op.dst) = std::max(taint_in(op.a, shadow), taint_in(op.b, shadow));
}

}  // namespace

ShadowMemory::ShadowMemory(const Soc& soc, std::span<const Region> regions) : regions_(regions), chip_{soc} {
    for (const Region& region : regions) {
        // No byte of an input without padding is ever spelt out.
        const Bytes shadowed = region.is_input() && !has_nz_padding(region) ? 0 : region.bytes();
        require_host_memory(shadowed);
        std::byte* bytes = bytes_.emplace_back(shadowed).data();
        chip_.regions.push_back(bytes);
        buffers_.emplace_back(bytes, shadowed, data_block_bytes, region.is_input() || region.role == Role::allocation);
        if (region.is_input() && shadowed > 0) mark_nz_padding(region.shape, buffers_.back());
    }
}

Taint ShadowMemory::taint_for(Count line) {
    if (line == 0) return never_written;
    const auto known = std::ranges::find(source_lines_, line);
    if (known != source_lines_.end()) return static_cast<Taint>(known - source_lines_.begin() + 1);
    if (source_lines_.size() + 1 == unknown_source) return unknown_source;
    source_lines_.push_back(line);
    return static_cast<Taint>(source_lines_.size());
}

void ShadowMemory::check_outputs() {
    for (std::size_t index = 0; index < regions_.size(); ++index) {
        const Region& region = regions_[index];
        const std::optional<ShadowBuffer::Poison> poison =
            region.role == Role::output ? buffers_[index].first_poison() : std::nullopt;
        if (!poison) continue;
        if (poison->taint < unknown_source) {
            throw error_at(source_lines_[poison->taint - 1],
                           "{}+{} depends on bytes that this line reads, but that were never written", region.name,
                           poison->offset);
        }
        throw error_at(region.line, "{}+{} is never written, or depends on bytes that never were", region.name,
                       poison->offset);
    }
}

void ShadowMemory::mark_uninitialized(std::span<const PoisonRun> runs) {
    for (const PoisonRun& run : runs) {
        const Region& region = regions_[run.region];
        const Bytes bytes = std::min(run.end, region.bytes()) - run.first;
        if (region.role == Role::allocation && bytes > 0)
            buffers_[run.region].mark({"dst", Use::write, in_gm(run.region, run.first), bytes}, never_written);
    }
}

std::vector<PoisonRun> ShadowMemory::poison_in_allocations() {
    std::vector<PoisonRun> runs;
    for (std::size_t index = 0; index < regions_.size(); ++index) {
        if (regions_[index].role != Role::allocation) continue;
        for (auto poison = buffers_[index].first_poison(); poison; poison = buffers_[index].first_poison(poison->end)) {
            const Count line = poison->taint < unknown_source ? source_lines_[poison->taint - 1] : 0;
            runs.push_back({index, poison->offset, poison->end, line});
        }
    }
    return runs;
}

PoisonTracker::PoisonTracker(ShadowMemory& memory, CoreKind kind) : memory_(memory), shadow_(memory.chip(), kind) {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        const auto space = static_cast<Space>(index);
        if (!has_buffer(kind, space)) continue;
        buffers_[index].emplace(shadow_.at(space, 0), capacity_of(space, shadow_.chip.soc), alignment_of(space), false,
                                space == Space::l0b ? l0b_bias : 0);
    }
    for (Count number = 1; number < register_count; ++number) shadow_.scalar(numbered_register(number)) = never_written;
}

ShadowBuffer& PoisonTracker::buffer_of(const Access& access) {
    const Address& start = access.start;
    return start.space == Space::gm ? memory_.buffer(start.region) : *buffers_[static_cast<std::size_t>(start.space)];
}

/// From data comes data. Only an instruction that meets poison, or makes some, is followed byte by byte.
template <class Op>
void PoisonTracker::follow_operation(const Op& op, Count line) {
    if constexpr (std::is_same_v<Op, Copy>) {
        // An input has no shadow bytes that could be copied.
        if (op.filler == Filler::junk && buffer_of(source_of(op)).holds_data(source_of(op))) {
            const Access data{"dst", Use::write, op.dst + op.left_padding, op.bytes, op.bursts, op.dst_pitch};
            buffer_of(data).mark(target_of(op), memory_.taint_for(line));
            return buffer_of(data).mark(data, untainted);
        }
    }
    bool only_data = !brings_poison(op, shadow_);
    for_each_access(op, [&](const Access& access) {
        only_data = only_data && (access.use == Use::write || buffer_of(access).holds_data(access));
    });
    if (only_data) {
        for_each_access(op, [&](const Access& access) {
            if (access.use == Use::write) buffer_of(access).mark(access, untainted);
        });
    } else {
        for_each_access(op, [&](const Access& access) { buffer_of(access).expand(access); });
        spread_poison(op, shadow_);
        for_each_access(op, [&](const Access& access) {
            if (access.use != Use::read) buffer_of(access).sum_up(access, memory_.taint_for(line));
        });
    }
    if constexpr (std::is_same_v<Op, Copy>) {
        const Access surplus{"dst", Use::write, op.dst + (op.bytes - op.surplus), op.surplus};
        if (op.surplus > 0) buffer_of(surplus).mark(surplus, memory_.taint_for(line));
    }
    if constexpr (std::is_same_v<Op, ScalarLoad> || std::is_same_v<Op, ScalarOp>) {
        std::uint64_t& taint = shadow_.scalar(op.dst);
        if (only_data) taint = untainted;
        if (taint == never_written) taint = memory_.taint_for(line);
    }
}

void PoisonTracker::follow(const Instruction& instruction) {
    std::visit([&](const auto& op) { follow_operation(op, instruction.line); }, instruction);
}

}  // namespace cubesim
