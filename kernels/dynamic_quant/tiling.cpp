#include "kernels/dynamic_quant/tiling.hpp"

#include <algorithm>
#include <array>

#include "model/chip/capabilities.hpp"

namespace cubesim::dynamic_quant {
namespace {

constexpr std::array<Elements, 3> listed_widths{4096, 5120, 10240};
constexpr Elements listed_pass_elements = 16384;
constexpr Elements fewest_listed_rows = 4;
constexpr Elements max_listed_rows = 384;

constexpr Elements shortest_multi_row = 128;
constexpr Elements multi_row_capacity = 16320;
constexpr Elements smoothed_multi_row_capacity = 12736;

/// What the platform library and the tiler keep back from UB.
constexpr Bytes reserved_ub = 256 + 1024;
constexpr Bytes v200_reserved_ub = 10240;
constexpr Elements max_double_buffered_rows = 255;

// The vendor's tiling keys. Those of the two buffered kernels are one higher for float16.
constexpr Count single_buffered_key = 0;
constexpr Count double_buffered_key = 2;
constexpr Count long_row_key = 6;
constexpr Count multi_row_key = 10;
constexpr Count listed_width_key = 100;
constexpr Count v200_whole_key = 10100;
constexpr Count v200_ragged_key = 11000;
constexpr Count v200_long_row_key = 11001;

/// The two kernels that CANN 9 added, which work on several rows with one instruction.
std::optional<Tiling> tiling_by_whole_passes(const Problem& problem, Count cores, TileChoices& choices) {
    const Elements rows = problem.x.rows();
    const Elements columns = problem.x.columns();
    if (problem.out_dtype == DType::int8 && std::ranges::count(listed_widths, columns) > 0 &&
        rows >= fewest_listed_rows && rows <= max_listed_rows) {
        const Elements fitting = listed_pass_elements / columns;
        const Elements per_pass = choices.choose(quantizer::rows_per_pass, fitting, fitting);
        const Count passes = ceil_div(rows, per_pass);
        return Tiling{Variant::listed_width, listed_width_key, busy_cores(passes, cores), per_pass,
                      "4 to 384 rows of 4096, 5120 or 10240 columns have a kernel of their own"};
    }
    const Elements capacity = problem.smoothed ? smoothed_multi_row_capacity : multi_row_capacity;
    if (columns % floats_per_block != 0 || columns < shortest_multi_row || columns > capacity) return std::nullopt;
    const Elements fitting = std::min(rows, capacity / columns);
    const Elements per_pass = choices.choose(quantizer::rows_per_pass, fitting, fitting);
    return Tiling{Variant::multi_row, multi_row_key, std::min(cores, rows / per_pass), per_pass,
                  "rows are whole blocks and fit UB, which is filled before cores are added"};
}

Tiling tiling_by_rows(const Problem& problem, const Soc& soc) {
    // For each column, UB holds the input, the output and two floats; the smooth scales as given and as floats; and
    // perhaps a second input.
    constexpr Bytes input_bytes = size_of(DType::float16);
    constexpr Bytes column_bytes = input_bytes + size_of(DType::int8) + 2 * float_bytes;
    constexpr Bytes smooth_bytes = input_bytes + float_bytes;
    const Elements padded = round_up(problem.x.columns(), data_block_bytes / input_bytes);
    const Bytes one_input = padded * (column_bytes + (problem.smoothed ? smooth_bytes : 0));
    const Bytes two_inputs = one_input + padded * input_bytes;
    const Bytes room = soc.ub_bytes - reserved_ub;
    const Count cores = std::min(soc.vector_cores, problem.x.rows());
    const Count for_type = problem.x.dtype == DType::float16 ? 1 : 0;
    if (one_input > room)
        return {Variant::long_row, long_row_key, cores, 1, "a row does not fit UB, so it is read twice"};
    if (two_inputs >= room)
        return {Variant::single_buffered, single_buffered_key + for_type, cores, 1,
                "a row fits UB, but only with one input buffer"};
    return {Variant::double_buffered, double_buffered_key + for_type, cores,
            std::min({room / one_input, max_double_buffered_rows, ceil_div(problem.x.rows(), cores)}),
            "no kernel for several rows at once takes this length, and UB has room for two input buffers"};
}

/// The vendor's cap on a pass. Between short and long rows it falls on a line, by 128 rows in 448 columns.
Elements max_v200_rows(Elements columns) {
    constexpr Elements short_row = 64;
    constexpr Elements long_row = 512;
    constexpr Elements max_short_rows = 192;
    constexpr Elements max_long_rows = 64;
    constexpr Elements intercept = 213;  // the vendor's figure; the line through both ends has 210
    if (columns < short_row) return max_short_rows;
    if (columns >= long_row) return max_long_rows;
    return round_down(intercept - columns * (max_short_rows - max_long_rows) / (long_row - short_row),
                      floats_per_block);
}

/// A pass has a multiple of eight rows, whose scales are whole blocks.
Tiling tiling_for_310p(const Problem& problem, const Soc& soc) {
    const Elements rows = problem.x.rows();
    const Elements columns = problem.x.columns();
    const Count cores = cores_with_vector_unit(soc);
    if (columns > v200_chunk)
        return {Variant::v200_long_row, v200_long_row_key, cores, floats_per_block,
                "rows are longer than 4096, so they are read twice"};
    // Each element of a pass lies in two input buffers and the output. One more row holds magnitudes.
    constexpr Bytes element_bytes = 2 * size_of(DType::float16) + size_of(DType::int8);
    const Bytes room = soc.ub_bytes - v200_reserved_ub - columns * size_of(DType::float16);
    const Elements fitting = room / (columns * element_bytes);
    const Elements per_pass = std::min({std::max(round_down(fitting, floats_per_block), floats_per_block),
                                        max_v200_rows(columns), round_up(ceil_div(rows, cores), floats_per_block)});
    if (rows % per_pass == 0)
        return {Variant::v200_whole, v200_whole_key, cores, per_pass, "the rows make whole passes"};
    return {Variant::v200_ragged, v200_ragged_key, cores, per_pass,
            "the last core takes the rows that fill no whole pass"};
}

Tiling tiling_of_kernel(const Problem& problem, const Platform& platform, TileChoices& choices) {
    const Soc& soc = platform.soc;
    if (!soc.is_310p() && !platform.options.is_on(cann8_quantizer)) {
        if (const auto by_passes = tiling_by_whole_passes(problem, soc.vector_cores, choices)) return *by_passes;
    }
    Tiling tiling = soc.is_310p() ? tiling_for_310p(problem, soc) : tiling_by_rows(problem, soc);
    const Elements max_rows = tiling.variant == Variant::double_buffered ? max_double_buffered_rows : 0;
    tiling.rows_per_pass = choices.choose(quantizer::rows_per_pass, tiling.rows_per_pass, max_rows);
    return tiling;
}

}  // namespace

Span Tiling::rows_of_core(Count core, Elements rows) const {
    switch (variant) {
        case Variant::listed_width:
            return Span{0, rows}.piece(core, ceil_div(ceil_div(rows, rows_per_pass), cores) * rows_per_pass);
        case Variant::v200_whole:
        case Variant::v200_ragged:
        case Variant::v200_long_row: {
            const Span passes = even_share(core, cores, rows / rows_per_pass);
            return {passes.first * rows_per_pass,
                    passes.size * rows_per_pass + (core == cores - 1 ? rows % rows_per_pass : 0)};
        }
        default: return even_share(core, cores, rows);
    }
}

Tiling choose_tiling(const Problem& problem, const Platform& platform, TileChoices& choices) {
    Tiling tiling = tiling_of_kernel(problem, platform, choices);
    const Elements rows = problem.x.rows();
    const Count cores = std::min(cores_with_vector_unit(platform.soc), rows);
    tiling.cores = choices.choose(quantizer::used_cores, tiling.cores, cores);
    if (tiling.variant == Variant::listed_width)
        tiling.cores = busy_cores(ceil_div(rows, tiling.rows_per_pass), tiling.cores);
    return tiling;
}

}  // namespace cubesim::dynamic_quant
