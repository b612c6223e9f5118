#include "kernels/toolkit/matmul/fractal_loads.hpp"

#include "model/numbers/nz_layout.hpp"

namespace cubesim {
namespace {

/// The same load several times, at addresses that advance.
struct LoadSeries {
    Count loads = 1;
    Bytes dst_step = 0;
    Bytes src_step = 0;
    Load2d first;
};

/// The series of loads that take a window from each layout of L1 to each of L0.
class WindowLoads {
public:
    WindowLoads(const Address& dst, const L1Window& window)
        : dst_(dst),
          src_(window.tile + (window.rows_run_along_k ? nz_offset(window.height, window.k.first, window.lines.first)
                                                      : nz_offset(window.height, window.lines.first, window.k.first))),
          height_(window.height),
          wide_(window.lines.pieces(fractal_rows)),
          squares_wide_(window.lines.pieces(block_bytes)),
          deep_(window.k.pieces(fractal_depth)) {}

    /// Each load turns one strip, and so fills two rows of fractals.
    LoadSeries a_turned() const {
        return {.loads = squares_wide_,
                .dst_step = 2 * deep_ * fractal_bytes,
                .src_step = strip_bytes(),
                .first = {.dst = dst_, .src = src_, .repeat = deep_, .pair_gap = deep_ - 1, .transpose = true}};
    }

    /// Each load takes 16 lines from every strip.
    LoadSeries a_by_lines() const {
        return {.loads = wide_,
                .dst_step = deep_ * fractal_bytes,
                .src_step = fractal_bytes,
                .first = {.dst = dst_, .src = src_, .repeat = deep_, .src_stride = height_ / fractal_rows}};
    }

    /// Each load turns one square of every strip. With an odd width it writes one fractal too many, which the next
    /// load overwrites; that of the last load is never read.
    LoadSeries b_turned() const {
        return {.loads = deep_,
                .dst_step = wide_ * fractal_bytes,
                .src_step = 2 * fractal_bytes,
                .first = {.dst = dst_,
                          .src = src_,
                          .repeat = squares_wide_,
                          .src_stride = height_ / fractal_depth,
                          .gap = 1,
                          .transpose = true}};
    }

    /// L0B has the order of L1, so whole strips take one load. Otherwise the loads run along the longer side.
    LoadSeries b_as_stored() const {
        if (wide_ * fractal_rows == height_) return {.first = {.dst = dst_, .src = src_, .repeat = wide_ * deep_}};
        return wide_ >= deep_ ? b_by_strips() : b_by_lines();
    }

private:
    LoadSeries b_by_strips() const {
        return {.loads = deep_,
                .dst_step = wide_ * fractal_bytes,
                .src_step = strip_bytes(),
                .first = {.dst = dst_, .src = src_, .repeat = wide_}};
    }

    LoadSeries b_by_lines() const {
        return {.loads = wide_,
                .dst_step = fractal_bytes,
                .src_step = fractal_bytes,
                .first = {
                    .dst = dst_, .src = src_, .repeat = deep_, .src_stride = height_ / fractal_rows, .gap = wide_ - 1}};
    }

    Bytes strip_bytes() const { return height_ * block_bytes; }

    Address dst_;
    Bytes src_;
    Elements height_;
    Fractals wide_;
    Count squares_wide_;
    Fractals deep_;
};

void emit_series(Assembler& code, const LoadSeries& series) {
    Load2d load = series.first;
    for (Count index = 0; index < series.loads; ++index) {
        code.emit(load);
        load.dst.offset += series.dst_step;
        load.src += series.src_step;
    }
}

}  // namespace

void load_l0a(Assembler& code, Bytes l0a, const L1Window& window, bool by_load3d) {
    if (by_load3d && !window.rows_run_along_k) {
        code.emit(Load3d{.dst = l0a,
                         .src = window.tile,
                         .height = window.height,
                         .first_row = window.lines.first,
                         .first_column = window.k.first,
                         .rows = round_up(window.lines.size, fractal_rows),
                         .columns = round_up(window.k.size, fractal_depth)});
        return;
    }
    const WindowLoads loads({Space::l0a, l0a}, window);
    emit_series(code, window.rows_run_along_k ? loads.a_turned() : loads.a_by_lines());
}

void load_l0b(Assembler& code, Bytes l0b, const L1Window& window) {
    const WindowLoads loads({Space::l0b, l0b}, window);
    emit_series(code, window.rows_run_along_k ? loads.b_turned() : loads.b_as_stored());
}

}  // namespace cubesim
