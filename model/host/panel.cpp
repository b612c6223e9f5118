#include "model/host/panel.hpp"

#include <array>
#include <bit>

#include "model/host/fractal_layout.hpp"

namespace cubesim {
namespace {

/// Where the fractals of a panel lie. It has room for whole square tiles.
struct PanelLayout {
    PanelLayout(Side side, const OperandView& view)
        : steps(ceil_div(view.depth(), int8_depth)),
          lines(round_up(view.lines(), int8_depth)),
          // A spare cache line keeps B's columns, which are written in turn, out of one set of the host's cache.
          line_pitch(steps * fractal_bytes + (side == Side::b ? dot_row_bytes : 0)) {}

    Bytes offset_of(Elements line, Elements depth) const {
        return line / fractal_rows * line_pitch + depth / int8_depth * fractal_bytes;
    }
    /// A's row starts follow the fractals.
    Bytes end() const { return offset_of(lines, 0); }

    Fractals steps;
    Elements lines;
    Bytes line_pitch;  ///< from one 16 lines to the next
};

/// Sign-extends the two halves of each byte, the low one first.
void unpack_int4(std::byte* dst, const std::byte* packed, Bytes bytes) {
#pragma omp simd
    for (Bytes i = 0; i < bytes; ++i) {
        const std::uint16_t both = load<std::uint8_t>(packed, i);
        const std::uint16_t nibbles = (both | both << 4) & 0x0F0F;
        store(dst, i, static_cast<std::uint16_t>(nibbles | (nibbles & 0x0808) * 0x1E));
    }
}

/// Packs a band of stored rows at a time. A tile is one block of each row of a band.
class Packer {
public:
    Packer(HostIsa isa, Side side, const OperandView& view, std::byte* panel)
        : isa_(isa), side_(side), view_(view), layout_(side, view), panel_(panel) {}

    void pack_band(Count top) const {
        const HostRows band = view_.stored.window(top, 0, band_rows(), view_.stored.bytes);
        const bool is_direct = view_.dtype == DType::int8 && band.rows == band_rows();
        const Count direct = is_direct ? band.bytes / data_block_bytes : 0;
        pack_tiles(top, 0, {band.start, band.pitch, band.strip_pitch, direct});
        for (Bytes left = direct * data_block_bytes; left < band.bytes; left += data_block_bytes)
            pack_through_copy(top, left, band.window(0, left, band.rows, data_block_bytes));
    }

    Count band_rows() const { return view_.transposed ? int8_depth : fractal_rows; }

private:
    /// For a tile that is ragged or holds int4.
    void pack_through_copy(Count top, Bytes left, const HostRows& tile) const {
        constexpr Bytes pitch = 2 * data_block_bytes;
        const Count per_byte = view_.dtype == DType::int4 ? 2 : 1;
        alignas(pitch) std::array<std::byte, int8_depth * pitch> copy;
        vectorised(isa_, [&copy, tile, per_byte, rows = band_rows()] {
            const auto copy_rows = [&](Bytes bytes) {
                for (Count row = 0; row < tile.rows; ++row) {
                    const std::byte* src = tile.start + row * tile.pitch;
                    per_byte == 2 ? unpack_int4(&copy[row * pitch], src, bytes)
                                  : static_cast<void>(std::memcpy(&copy[row * pitch], src, bytes));
                }
            };
            if (tile.rows < rows || tile.bytes < data_block_bytes) std::memset(copy.data(), 0, rows * pitch);
            tile.bytes == data_block_bytes ? copy_rows(data_block_bytes) : copy_rows(tile.bytes);
        });
        pack_tiles(top, left * per_byte,
                   {copy.data(), pitch, data_block_bytes, ceil_div(tile.bytes * per_byte, data_block_bytes)});
    }

    void pack_tiles(Count top, Elements left, const Tiles& tiles) const {
        if (view_.transposed) {
            const FractalPairs pairs{panel_ + layout_.offset_of(left, top), layout_.line_pitch, 2 * layout_.line_pitch};
            return side_ == Side::a ? store_l0a_pairs(isa_, pairs, tiles) : store_l0b_pairs(isa_, pairs, tiles);
        }
        std::byte* fractals = panel_ + layout_.offset_of(top, left);
        side_ == Side::a ? store_l0a_fractals(isa_, fractals, tiles) : store_l0b_fractals(isa_, fractals, tiles);
    }

    HostIsa isa_;
    Side side_;
    const OperandView& view_;
    PanelLayout layout_;
    std::byte* panel_;
};

}  // namespace

bool OperandView::is_continued_by(const OperandView& next) const {
    const Bytes length = transposed ? stored.rows * stored.pitch : stored.bytes / data_block_bytes * stored.strip_pitch;
    return next.transposed == transposed && next.lines() == lines() && depth() % fractal_depth(dtype) == 0 &&
           next.stored.pitch == stored.pitch && next.stored.strip_pitch == stored.strip_pitch &&
           std::bit_cast<std::intptr_t>(next.stored.start) - std::bit_cast<std::intptr_t>(stored.start) == length;
}

void OperandView::append(const OperandView& next) {
    transposed ? stored.rows += next.stored.rows : stored.bytes += next.stored.bytes;
}

Bytes panel_bytes(Side side, const OperandView& view) {
    const PanelLayout layout(side, view);
    return layout.end() + (side == Side::a ? layout.lines * sum_bytes : 0);
}

void pack_panel(HostIsa isa, Side side, const OperandView& view, std::byte* panel) {
    const Packer packer(isa, side, view, panel);
    for (Count top = 0; top < view.stored.rows; top += packer.band_rows()) packer.pack_band(top);
    if (side == Side::b) return;
    const PanelLayout layout(side, view);
    cancel_l0b_bias(isa, {.a = panel, .rows = view.lines(), .depth = layout.steps}, panel + layout.end());
}

Int8Product product_of_panels(const OperandView& a, const std::byte* a_panel, const OperandView& b,
                              const std::byte* b_panel) {
    const PanelLayout rows(Side::a, a);
    return {.a = a_panel,
            .b = b_panel,
            .rows = a.lines(),
            .columns = ceil_div(b.lines(), fractal_rows),
            .depth = rows.steps,
            .b_step_pitch = fractal_bytes,
            .b_column_pitch = PanelLayout(Side::b, b).line_pitch,
            .row_starts = a_panel + rows.end()};
}

}  // namespace cubesim
