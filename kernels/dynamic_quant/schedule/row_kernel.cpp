#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

#include <algorithm>

#include "model/isa/instruction.hpp"

namespace cubesim::dynamic_quant {

Span Setup::blind_columns() const {
    const Count groups = columns / vector_lanes;
    if (!blind_spot || tiling.variant != Variant::single_buffered || groups - 1 <= most_repeats) return {};
    return {(groups - 1) * vector_lanes, vector_lanes};
}

void RowKernel::load_smooth_scales(Bytes floats, Bytes staging) {
    if (!setup_.smoothed) return;
    code_.emit(setup_.smooth.load(staging, {0, 1}, all_columns(), 0));
    code_.sync(Pipe::mte2, Pipe::vector, "smooth scales ready");
    cast(floats, DType::float32, staging, setup_.dtype, setup_.columns);
}

void RowKernel::magnitudes(Bytes dst, Bytes src, Elements lanes, DType dtype) {
    vector({.opcode = VectorOpcode::abs, .to = dtype, .from = dtype, .dst = {dst}, .a = {src}, .lanes = lanes});
}

/// A group is the lanes of one repeat. MAX takes every further group of the row into the first.
void RowKernel::fold(Bytes row, Elements columns, DType dtype) {
    const Elements lanes = repeat_bytes / size_of(dtype);
    const auto take_in = [&](Count first_group, Count groups, Elements width) {
        if (groups <= 0 || width == 0) return;
        vector({.opcode = VectorOpcode::max,
                .to = dtype,
                .from = dtype,
                .dst = {row},
                .a = {row + first_group * repeat_bytes, repeat_bytes},
                .b = {row},
                .lanes = width,
                .repeats = groups});
    };
    const Count groups = columns / lanes;
    if (groups == 0) return;
    take_in(1, std::min(groups - 1, most_repeats), lanes);
    // The vendor's second MAX starts one group too early, and so never reaches the last whole group.
    take_in(setup_.blind_spot ? most_repeats : most_repeats + 1, groups - 1 - most_repeats, lanes);
    take_in(groups, 1, columns % lanes);
}

void RowKernel::find_peaks(Bytes peaks, Bytes magnitudes, Elements rows, Elements columns, DType dtype) {
    const Bytes size = size_of(dtype);
    for (Elements row = 0; row < rows; ++row) fold(magnitudes + row * columns * size, columns, dtype);
    vector({.opcode = VectorOpcode::reduce_max,
            .to = dtype,
            .from = dtype,
            .dst = {peaks, size},
            .a = {magnitudes, rows > 1 ? columns * size : 0},
            .lanes = std::min(columns, repeat_bytes / size),
            .repeats = rows});
}

void RowKernel::read_scalar(Register dst, Bytes src, DType dtype) {
    code_.sync(Pipe::vector, Pipe::scalar, "value in UB");
    code_.emit(ScalarLoad{dst, in_ub(src), dtype});
}

}  // namespace cubesim::dynamic_quant
