#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

#include <algorithm>

#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::dynamic_quant {

Span Setup::blind_columns() const {
    const Count groups = columns / vector_lanes;
    if (!blind_spot || tiling.variant != Variant::single_buffered || groups - 1 <= max_repeats) return {};
    return {(groups - 1) * vector_lanes, vector_lanes};
}

Pattern RowKernel::pattern(Count index) const {
    const Span rows = rows_of_pass(index);
    return {{rows.size, index > 0, index + 1 < passes() ? rows_of_pass(index + 1).size : 0},
            {setup_.x.rows(rows).start(), setup_.y.rows(rows).start(), setup_.scale.columns(rows).start()}};
}

void RowKernel::load_smooth_scales(View smooth, View staging) {
    if (!setup_.smoothed) return;
    const TensorView given = staging.as({setup_.dtype, setup_.columns});
    copy(given, setup_.smooth);
    sync(Pipe::mte2, Pipe::vector, "smooth scales ready");
    cast(smooth, given);
}

/// A group is the lanes of one repeat. MAX takes every further group of the row into the first.
void RowKernel::fold(View row) {
    const Elements lanes = repeat_bytes / size_of(row.dtype);
    const Count whole = row.columns() / lanes;
    const auto take_in = [&](Span groups, Elements width) {
        quantizer::accumulate_groups(*this, VectorOpcode::max, row, row, groups, width);
    };
    if (whole == 0) return;
    take_in({1, std::min(whole - 1, max_repeats)}, lanes);
    // The vendor's second MAX starts one group too early, and so never reaches the last whole group.
    take_in({setup_.blind_spot ? max_repeats : max_repeats + 1, whole - 1 - max_repeats}, lanes);
    take_in({whole, 1}, row.columns() % lanes);
}

void RowKernel::find_peaks(View peaks, View magnitudes) {
    for (Elements row = 0; row < magnitudes.rows(); ++row) fold(magnitudes.row(row));
    const Elements lanes = std::min(magnitudes.columns(), repeat_bytes / size_of(magnitudes.dtype));
    reduce(VectorOpcode::reduce_max, peaks, magnitudes.columns({0, lanes}));
}

void RowKernel::read_scalar(Register dst, View src) {
    sync(Pipe::vector, Pipe::scalar, "value in UB");
    get_value(dst, src);
}

}  // namespace cubesim::dynamic_quant
