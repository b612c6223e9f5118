#include "kernels/static_quant/tiling.hpp"

#include <algorithm>

#include "model/chip/capabilities.hpp"

namespace cubesim::static_quant {
namespace {

constexpr Elements fewest_vendor_columns = 32;

/// Takes the split that keeps the most cores busy, and of two equals the earlier.
void split_among_cores(Tiling& tiling, Count cores, Elements line) {
    const Count lines = ceil_div(tiling.columns, line);
    const bool may_share_rows = tiling.rows >= 2 && tiling.rows <= cores && tiling.columns > fewest_vendor_columns;
    const Count by_rows = busy_cores(tiling.rows, cores);
    const Count by_columns = busy_cores(lines, cores);
    const Count by_both = may_share_rows ? tiling.rows * busy_cores(lines, cores / tiling.rows) : 0;
    tiling.busy_cores = std::max({by_rows, by_columns, by_both});
    Count cores_down = tiling.rows;
    if (by_rows == tiling.busy_cores) {
        tiling.split = Split::rows;
        cores_down = by_rows;
    } else if (by_columns == tiling.busy_cores) {
        tiling.split = Split::columns;
        cores_down = 1;
    } else {
        tiling.split = Split::both;
    }
    tiling.rows_per_core = ceil_div(tiling.rows, cores_down);
    tiling.columns_per_core = ceil_div(lines, tiling.busy_cores / cores_down) * line;
}

/// For each column, UB holds the scale and the offset, as given and as floats, and the value as a float.
Bytes resident_bytes_per_column(const Problem& problem) {
    const auto bytes_of = [](DType dtype) { return float_bytes + (dtype == DType::float32 ? 0 : size_of(dtype)); };
    if (scales_from_registers(problem)) return float_bytes;
    return float_bytes + bytes_of(problem.scale_dtype) + (problem.offset_dtype ? bytes_of(*problem.offset_dtype) : 0);
}

Count cores_across(const Tiling& tiling) { return ceil_div(tiling.columns, tiling.columns_per_core); }

}  // namespace

Span Tiling::rows_of_core(Count core) const {
    return core < busy_cores ? Span{0, rows}.piece(core / cores_across(*this), rows_per_core) : Span{};
}

Span Tiling::columns_of_core(Count core) const {
    return core < busy_cores ? Span{0, columns}.piece(core % cores_across(*this), columns_per_core) : Span{};
}

Tiling choose_tiling(const Problem& problem, const Soc& soc, TileChoices& choices) {
    Tiling tiling{problem.x.rows(), problem.x.columns()};
    if (problem.has_one_scale()) tiling = {1, element_count(problem.x.shape)};
    const Elements line = soc.is_310p() ? 128 : 256;
    tiling.launched_cores = cores_with_vector_unit(soc);
    split_among_cores(tiling, tiling.launched_cores, line);
    if (const Count cores = choices.choose(quantizer::used_cores, tiling.busy_cores, tiling.launched_cores);
        cores != tiling.busy_cores) {
        split_among_cores(tiling, cores, line);
        tiling.launched_cores = tiling.busy_cores;
    }

    // The tiler keeps 2048 bytes back, and on A2 the platform library another 256.
    const Bytes room = soc.ub_bytes - 2048 - (soc.is_310p() ? 0 : 256);
    const Bytes resident = resident_bytes_per_column(problem);
    const Bytes streamed = size_of(problem.x.dtype) + size_of(DType::int8);
    const Elements widest = std::max(round_down(room / (resident + streamed), line), line);
    const Elements fitting = std::min(tiling.columns_per_core, widest);
    const Elements width = tiling.columns_per_pass = choices.choose(columns_per_pass, fitting, fitting, line);
    if (tiling.split != Split::both && width <= widest / 2)
        tiling.rows_per_pass = std::min((room - width * resident) / (width * streamed), tiling.rows_per_core);
    tiling.rows_per_pass = choices.choose(quantizer::rows_per_pass, tiling.rows_per_pass, tiling.rows_per_core);
    return tiling;
}

bool has_vendor_tiling(const Problem& problem) {
    const Elements columns = problem.has_one_scale() ? element_count(problem.x.shape) : problem.x.columns();
    return !problem.divides && problem.x.dtype != DType::float32 && columns >= fewest_vendor_columns;
}

}  // namespace cubesim::static_quant
