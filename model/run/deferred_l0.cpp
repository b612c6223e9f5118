#include "model/run/deferred_l0.hpp"

#include <array>
#include <cstring>

#include "model/isa/checked_program.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// So many that settling costs little.
constexpr std::size_t max_l0_sources = 1024;

/// A place in the target of a load.
struct StripPlace {
    StripPlace(Bytes distance, const Access& target)
        : strip(distance / target.pitch), inside(distance % target.pitch) {}

    void advance(const StripPlace& step, const Access& target) {
        strip += step.strip;
        inside += step.inside;
        if (inside < target.pitch) return;
        inside -= target.pitch;
        ++strip;
    }

    Count strip;
    Bytes inside;
};

}  // namespace

DeferredL0::DeferredL0(Space space, const Soc& soc, CoreKind kind)
    : space_(space), origins_(has_buffer(kind, space) ? capacity_of(space, soc) / fractal_bytes : 0, holds_bytes) {}

DeferredL0::Origin DeferredL0::origin_of(const OperandView& source, CoreState& core) {
    if (sources_.empty() || sources_.back() != source) {
        if (sources_.size() == max_l0_sources) settle(core);
        sources_.push_back(source);
    }
    return (std::ssize(sources_) - 1) * next_source;
}

bool DeferredL0::defer(const Load2d& op, const InputLoad& load, CoreState& core) {
    const Access& target = load.target;
    if ((op.transpose && is_float(op.elements)) || op.src < target.start.offset) return false;
    const Fractals parts = op.fractals_per_repeat();
    const StripPlace step(op.src_stride * parts * fractal_bytes, target);
    StripPlace place(op.src - target.start.offset, target);
    std::array<Origin, max_repeats> tiles;
    for (Count i = 0; i < op.repeat; ++i, place.advance(step, target)) {
        if (place.strip >= target.rows || place.inside + parts * fractal_bytes > target.bytes) return false;
        tiles[i] = place.inside * (next_row / data_block_bytes) + place.strip * data_block_bytes;
    }

    const Origin source = origin_of({load.source, op.transpose, op.transpose ? op.elements : DType::int8}, core);
    const Fractals pitch = op.gap + 1;
    for (Fractals part = 0; part < parts; ++part) {
        Origin* origins = &origins_[op.dst.offset / fractal_bytes + part * (op.pair_gap + 1)];
        const Origin first = source + bytes_for(part * fractal_rows, op.elements);
        for (Count i = 0, repeats = op.repeat; i < repeats; ++i) origins[i * pitch] = first + tiles[i];
    }
    return true;
}

bool DeferredL0::defer(const Load3d& op, const InputLoad& load, CoreState& core) {
    const Access& target = load.target;
    const Bytes distance = op.src + nz_offset(op.height, op.first_row, op.first_column) - target.start.offset;
    const Count strips = op.columns / data_block_bytes;
    if (op.transposes() || distance < 0 || (strips > 1 && op.height * data_block_bytes != target.pitch)) return false;
    const StripPlace place(distance, target);
    if (place.strip + strips > target.rows || place.inside + op.rows * data_block_bytes > target.bytes) return false;

    const Origin first =
        origin_of({load.source}, core) + place.inside / data_block_bytes * next_row + place.strip * data_block_bytes;
    Origin* origin = &origins_[op.dst / fractal_bytes];
    for (Count row = 0, rows = op.rows; row < rows; row += fractal_rows) {
        for (Count strip = 0; strip < strips; ++strip) *origin++ = first + row * next_row + strip * data_block_bytes;
    }
    return true;
}

std::optional<OperandView> DeferredL0::operand_of(const Mmad& op) const {
    const bool is_a = space_ == Space::l0a;
    const Origin* origins = &origins_[(is_a ? op.a : op.b) / fractal_bytes];
    const Origin first = origins[0];
    if (first == holds_bytes || first % data_block_bytes != 0 || (is_a && op.is_vector_mode())) return std::nullopt;
    OperandView source = sources_[first / next_source];
    if (source.transposed && source.dtype != op.operands) return std::nullopt;
    source.dtype = op.operands;

    const Elements lines = is_a ? op.m : round_up(op.n, fractal_rows);
    struct Axis {
        Fractals count;
        Origin step;
    };
    const Axis wide{ceil_div(lines, fractal_rows),
                    source.transposed ? bytes_for(fractal_rows, op.operands) : fractal_rows * next_row};
    const Axis deep{op.depth(), source.transposed ? fractal_depth(op.operands) * next_row : data_block_bytes};
    const auto [outer, inner] = is_a ? std::pair(wide, deep) : std::pair(deep, wide);
    Origin differences = 0;
    for (Fractals i = 0; i < outer.count; ++i) {
        for (Fractals j = 0; j < inner.count; ++j)
            differences |= *origins++ ^ (first + i * outer.step + j * inner.step);
    }
    if (differences != 0) return std::nullopt;

    const Count top = first % next_source / next_row;
    const Elements left = elements_in(first % next_row, op.operands);
    const OperandView view =
        source.transposed ? source.part(left, lines, top, op.k) : source.part(top, lines, left, op.k);
    return view.stored.is_empty() ? std::nullopt : std::optional(view);
}

void DeferredL0::prepare(const Access& access, CoreState& core) {
    access.for_each_run([&](Bytes first, Bytes end) {
        for (Fractals fractal = first / fractal_bytes; fractal < ceil_div(end, fractal_bytes); ++fractal) {
            if (access.use == Use::read && origins_[fractal] != holds_bytes) make(fractal, core);
            origins_[fractal] = holds_bytes;
        }
    });
}

void DeferredL0::settle(CoreState& core) {
    if (!origins_.empty()) prepare({"", Use::read, {space_}, std::ssize(origins_) * fractal_bytes}, core);
    sources_.clear();
}

/// Loads the whole of the fractal's tile, as L1 held it, and keeps that one.
void DeferredL0::make(Fractals fractal, CoreState& core) {
    const Origin origin = origins_[fractal];
    const OperandView& source = sources_[origin / next_source];
    const Bytes left = round_down(origin % next_row, data_block_bytes);
    const Count rows = source.transposed ? fractal_depth(source.dtype) : fractal_rows;
    const HostRows there = source.stored.window(origin % next_source / next_row, left, rows, data_block_bytes);

    constexpr Bytes largest_tile = fractal_depth(DType::int4) * data_block_bytes;
    std::array<std::byte, largest_tile> tile;
    std::array<std::byte, largest_tile> loaded;
    std::memset(tile.data(), 0, rows * data_block_bytes);
    store_strips(core.chip.host_isa, tile.data(), 0, there.start, there.pitch, there.rows, there.bytes);
    load_tile(core.chip.host_isa, space_, source.transposed ? std::optional(source.dtype) : std::nullopt, loaded.data(),
              fractal_bytes, tile.data());
    const Fractals part = elements_in(origin % data_block_bytes, source.dtype) / fractal_rows;
    std::memcpy(core.at(space_, fractal * fractal_bytes), &loaded[part * fractal_bytes], fractal_bytes);
}

}  // namespace cubesim
