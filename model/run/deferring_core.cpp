#include "model/run/deferring_core.hpp"

#include <algorithm>

#include "model/host/fractal_layout.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// More than a kernel has buffers. It bounds the time to search them.
constexpr std::size_t max_deferred_loads = 16;

/// What a load into L0 reads.
Access first_access_of(const auto& op) {
    std::optional<Access> first;
    op.accesses([&](const Access& access) { first = first.value_or(access); });
    return *first;
}

/// The host's cache lines of so many rows like these, `distance` further on.
Lookahead lines_like(const HostRows& like, Bytes distance, Count rows) {
    if (like.strip_pitch == data_block_bytes) return {like.start, distance, rows, like.bytes, like.pitch};
    return {like.start, distance, like.bytes / data_block_bytes, rows * data_block_bytes, like.strip_pitch};
}

}  // namespace

InputLayouts::InputLayouts(ChipState& chip, std::span<const Region> regions, std::span<const std::size_t> plain)
    : chip_(chip), regions_(regions), layouts_(regions.size()) {
    for (const std::size_t region : plain) layouts_[region].plain = std::exchange(chip.regions[region], nullptr);
}

std::optional<HostRows> InputLayouts::input_rows(const Copy& op) const {
    if (!is_input(op.src) || op.dst.space != Space::l1 || op.bytes % data_block_bytes != 0 || op.surplus != 0)
        return std::nullopt;
    const Count rows = op.bytes / data_block_bytes;
    if (layouts_[op.src.region].plain == nullptr) {
        return HostRows{given(op.src.region, op.src.offset), rows, op.bursts * data_block_bytes, data_block_bytes,
                        op.src_pitch};
    }

    // As plain rows, it has to be a rectangle of one matrix: the same rows of strips that are neighbours.
    const MatrixShape& shape = regions_[op.src.region].shape;
    const Bytes strip_bytes = shape.nz_height() * data_block_bytes;
    const Count matrix = op.src.offset / shape.matrix_bytes(Format::nz);
    const Bytes inside = op.src.offset % shape.matrix_bytes(Format::nz);
    const Bytes left = inside / strip_bytes * data_block_bytes;
    const Count top = inside % strip_bytes / data_block_bytes;
    const bool is_rectangle = inside % data_block_bytes == 0 && top < shape.rows && top + rows <= shape.nz_height() &&
                              (op.bursts == 1 || op.src_pitch == strip_bytes) &&
                              left + (op.bursts - 1) * data_block_bytes < shape.row_bytes;
    if (!is_rectangle) return std::nullopt;
    return HostRows{given(op.src.region, (matrix * shape.rows + top) * shape.row_bytes + left),
                    std::min(rows, shape.rows - top), std::min(op.bursts * data_block_bytes, shape.row_bytes - left),
                    shape.row_bytes};
}

std::optional<HostRows> InputLayouts::input_rows(const Nd2Nz& op) const {
    if (!is_input(op.src) || layouts_[op.src.region].plain != nullptr) return std::nullopt;
    return HostRows{given(op.src.region, op.src.offset), op.rows, op.row_bytes, op.rows > 1 ? op.pitch : 0};
}

const std::byte* InputLayouts::given(std::size_t region, Bytes offset) const {
    const Layout& layout = layouts_[region];
    if (layout.parts.empty()) return (layout.plain != nullptr ? layout.plain : chip_.regions[region]) + offset;
    const Format format = layout.plain != nullptr ? Format::nd : regions_[region].format;
    const Bytes part_bytes = regions_[region].shape.bytes(format) / std::ssize(layout.parts);
    return layout.parts[offset / part_bytes] + offset % part_bytes;
}

void InputLayouts::block(std::size_t region) {
    Layout& layout = layouts_[region];
    std::call_once(layout.once, [&] {
        layout.blocked = ByteBuffer(regions_[region].bytes());
        const std::span parts =
            layout.parts.empty() ? std::span<const std::byte* const>(&layout.plain, 1) : layout.parts;
        const std::size_t part_bytes = layout.blocked.span().size() / parts.size();
        MatrixShape shape = regions_[region].shape;
        shape.batches /= std::ssize(parts);
        for (std::size_t part = 0; part < parts.size(); ++part) {
            const std::span<std::byte> place = layout.blocked.span().subspan(part * part_bytes, part_bytes);
            if (layout.plain == nullptr) {
                std::memcpy(place.data(), parts[part], place.size());
            } else {
                nd_to_nz(shape, {parts[part], static_cast<std::size_t>(shape.bytes(Format::nd))}, place);
            }
        }
        chip_.regions[region] = layout.blocked.data();
    });
}

void DeferringCore::run(const Instruction& instruction) {
    std::visit(
        [this]<class Op>(const Op& op) {
            this->guess_next_loads(op);
            if (this->take_shortcut(op)) return;
            if constexpr (std::is_same_v<Op, Nd2Nz>) zero_unused_rows(op);
            constexpr bool stays_in_ub = std::is_same_v<Op, VectorOp>;
            if constexpr (!stays_in_ub) for_each_access(op, [this](const Access& access) { prepare(access); });
            execute(op, core_);
        },
        instruction);
}

bool DeferringCore::take_shortcut(const Copy& op) {
    const std::optional<HostRows> source = inputs_.input_rows(op);
    if (!source) return false;
    defer({{"dst", Use::write, op.dst, op.bytes, op.bursts, op.bursts > 1 ? op.dst_pitch : op.bytes}, *source});
    return true;
}

bool DeferringCore::take_shortcut(const Nd2Nz& op) {
    const std::optional<HostRows> source = inputs_.input_rows(op);
    if (!source || op.rows < fractal_rows || !op.has_dense_strips()) return false;
    defer({target_of(op), *source});
    return true;
}

/// A load of a few rows leaves the rest of its fractals uninitialized. Those bytes may hold anything, and rows of zeros
/// cost the host no products.
void DeferringCore::zero_unused_rows(const Nd2Nz& op) {
    const Bytes first = std::max(written_l1_, op.dst);
    const Bytes end = std::min(round_up(target_of(op).end(), fractal_bytes), core_.chip.soc.l1_bytes);
    if (op.rows < fractal_rows && op.has_dense_strips() && first < end)
        std::memset(core_.at(Space::l1, first), 0, end - first);
}

const DeferringCore::Load* DeferringCore::latest_load_under(const Access& access) const {
    const auto load = std::find_if(deferred_.rbegin(), deferred_.rend(),
                                   [&](const Load& each) { return spans_meet(each.target, access); });
    return load == deferred_.rend() ? nullptr : &*load;
}

/// The strips must all lie side by side in the latest load that reaches among them, and be clear of any padding.
std::optional<HostRows> DeferringCore::rows_behind(const Access& strips) const {
    const Load* load = latest_load_under(strips);
    if (load == nullptr) return std::nullopt;
    const auto& [target, source] = *load;
    const Bytes inside = strips.start.offset - target.start.offset;
    if (inside < 0 || (strips.rows > 1 && strips.pitch != target.pitch)) return std::nullopt;
    const Count first = inside / target.pitch;
    const Count top = inside % target.pitch / data_block_bytes;
    const Count rows = strips.bytes / data_block_bytes;
    if (top + rows > source.rows || (first + strips.rows) * data_block_bytes > source.bytes) return std::nullopt;
    return HostRows{source.start + top * source.pitch + first * source.strip_pitch, rows,
                    strips.rows * data_block_bytes, source.pitch, source.strip_pitch};
}

bool DeferringCore::take_shortcut(const Load3d& op) {
    if (op.transposes()) return false;
    const std::optional<HostRows> window = rows_behind(first_access_of(op));
    if (!window || window->strip_pitch != data_block_bytes) return false;
    const auto [start, rows, bytes, pitch, strip_pitch] = *window;
    for (Count top = 0; top < rows; top += fractal_rows) {
        store_strips(core_.chip.host_isa, core_.at(Space::l0a, op.dst + top * bytes), fractal_bytes,
                     start + top * pitch, pitch, fractal_rows, bytes);
    }
    core_.ahead.activation = {start, bytes, rows, bytes, pitch};
    return true;
}

bool DeferringCore::take_shortcut(const Load2d& op) {
    if (op.dst.space != Space::l0b || !op.transpose || op.elements != DType::int8) return false;
    const std::optional<HostRows> tiles = rows_behind(first_access_of(op));
    if (!tiles) return false;
    const bool was_prefetched = weight_guess_.confirm(*tiles) && core_.chip.host_isa == HostIsa::avx512_vnni;
    store_l0b_pairs(core_.chip.host_isa, l0b_pairs_of(op, core_),
                    {tiles->start, tiles->pitch, tiles->strip_pitch, !was_prefetched});
    return true;
}

void DeferringCore::defer(const Load& load) {
    std::erase_if(deferred_, [&](const Load& earlier) { return covers(load.target, earlier.target); });
    if (deferred_.size() == max_deferred_loads) make_load(0);
    deferred_.push_back(load);
}

void DeferringCore::prepare(const Access& access) {
    if (access.start.space == Space::gm) inputs_.require_own_format(access.start.region);
    if (access.start.space != Space::l1) return;
    make_loads_under(access, deferred_.size());
    if (access.use != Use::read) written_l1_ = std::max(written_l1_, access.end());
}

/// Making a load removes it and perhaps older ones, so later loads are counted from the end.
void DeferringCore::make_loads_under(const Access& access, std::size_t older_than) {
    for (std::size_t later = deferred_.size() - older_than; later < deferred_.size();) {
        const std::size_t index = deferred_.size() - 1 - later;
        if (spans_meet(deferred_[index].target, access)) {
            make_load(index);
        } else {
            ++later;
        }
    }
}

void DeferringCore::make_load(std::size_t index) {
    const auto [target, source] = deferred_[index];
    deferred_.erase(deferred_.begin() + static_cast<std::ptrdiff_t>(index));
    make_loads_under(target, index);
    written_l1_ = std::max(written_l1_, target.end());

    std::byte* l1 = core_.at(target.start);
    const Bytes filled = source.rows * data_block_bytes;
    const bool is_blocked = source.strip_pitch != data_block_bytes;
    if (!is_blocked)
        store_strips(core_.chip.host_isa, l1, target.pitch, source.start, source.pitch, source.rows, source.bytes);
    for (Count strip = 0; strip < target.rows; ++strip, l1 += target.pitch) {
        if (is_blocked) std::memcpy(l1, source.start + strip * source.strip_pitch, filled);
        std::memset(l1 + filled, 0, target.bytes - filled);
    }
}

// ---- Prefetching, which changes no result

bool DeferringCore::WeightGuess::confirm(const HostRows& tiles) {
    if (last_tiles.start == nullptr) was_right = reinterpret_cast<std::uintptr_t>(tiles.start) == address;
    last_tiles = tiles;
    return was_right;
}

/// Where the weight is stored as (n, k), the next load is likely to take the next strips of the same rows.
void DeferringCore::guess_next_loads(const Load2d& op) {
    if (op.dst.space != Space::l0b || op.transpose) return;
    if (const Load* load = latest_load_under(first_access_of(op)))
        core_.ahead.weight = lines_like(load->source, load->target.rows * load->source.strip_pitch, load->source.rows);
}

/// Where it is stored as (k, n), the next MMAD is likely to take the next k rows of the same columns.
void DeferringCore::guess_next_loads(const Mmad& op) {
    const HostRows tiles = std::exchange(weight_guess_.last_tiles, {});
    if (tiles.start == nullptr) return;
    const Bytes distance = tiles.rows * tiles.pitch;
    weight_guess_.address = reinterpret_cast<std::uintptr_t>(tiles.start) + distance;
    core_.ahead.weight = lines_like(tiles, distance, op.k);
}

}  // namespace cubesim
