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

/// Packs a band of stored rows at a time. A tile is one block of each row of a band.
class PanelPacker {
public:
    PanelPacker(HostIsa isa, Side side, const OperandView& view, std::byte* panel)
        : isa_(isa), side_(side), view_(view), layout_(side, view), panel_(panel) {}

    Count band_rows() const { return view_.transposed ? int8_depth : fractal_rows; }

    /// A ragged tile is first filled up with zeros.
    void pack_band(Count top) const {
        const HostRows band = view_.stored.window(top, 0, band_rows(), view_.stored.bytes);
        const Count whole = band.rows == band_rows() ? band.bytes / data_block_bytes : 0;
        pack_tiles(top, 0, {band.start, band.pitch, band.strip_pitch, whole});
        for (Bytes left = whole * data_block_bytes; left < band.bytes; left += data_block_bytes) {
            const HostRows ragged = band.window(0, left, band.rows, data_block_bytes);
            std::array<std::byte, int8_depth * data_block_bytes> tile;
            std::memset(tile.data(), 0, band_rows() * data_block_bytes);
            store_strips(isa_, tile.data(), 0, ragged.start, ragged.pitch, ragged.rows, ragged.bytes);
            pack_tiles(top, left, {tile.data()});
        }
    }

private:
    /// A tile of int4 makes two of int8.
    void pack_tiles(Count top, Bytes left, const Tiles& tiles) const {
        if (view_.dtype == DType::int8) return pack_int8_tiles(top, left, tiles);
        constexpr Bytes pitch = 2 * data_block_bytes;
        alignas(pitch) std::array<std::byte, int8_depth * pitch> unpacked;
        for (Count i = 0; i < tiles.count; ++i, left += data_block_bytes) {
            vectorised(isa_, [&unpacked, tiles, i, rows = band_rows()] {
                for (Count row = 0; row < rows; ++row)
                    unpack_int4_block(&unpacked[row * pitch], tiles.start + i * tiles.step + row * tiles.pitch);
            });
            const Count used = view_.stored.bytes - left > data_block_bytes / 2 ? 2 : 1;
            pack_int8_tiles(top, 2 * left, {unpacked.data(), pitch, data_block_bytes, used});
        }
    }

    void pack_int8_tiles(Count top, Elements left, const Tiles& tiles) const {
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
    if (transposed) {
        stored.rows += next.stored.rows;
    } else {
        stored.bytes += next.stored.bytes;
    }
}

Bytes panel_bytes(Side side, const OperandView& view) {
    const PanelLayout layout(side, view);
    return layout.end() + (side == Side::a ? layout.lines * sum_bytes : 0);
}

void pack_panel(HostIsa isa, Side side, const OperandView& view, std::byte* panel) {
    const PanelPacker packer(isa, side, view, panel);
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
            .row_starts = a_panel + rows.end(),
            .holds_int4 = a.dtype == DType::int4};
}

}  // namespace cubesim
