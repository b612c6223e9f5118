// What the vendor's tilers look at: a launched problem, the chip, and a few quantities that all of them use.
#pragma once

#include "kernels/quant_matmul/problem.hpp"

namespace cubesim {

/// The tilers assume the size of one half of L0A or L0B, and of the sums in L0C, whatever the platform says.
constexpr Bytes l0_half_bytes = 32 * kib;
constexpr Elements l0c_sums = 32 * kib;

/// The columns that the bias table holds, and the longest side of a pp kernel's block.
constexpr Elements bias_table_columns = 256;
constexpr Elements largest_pp_side = 256;

struct TilerCase : Problem {
    TilerCase(const Problem& launched, const Soc& chip) : Problem(launched), soc(chip), cores(chip.cube_cores) {}

    const Soc& soc;
    Count cores;
    /// The vendor's unit tests name an SoC of no known family, which switches two rules off.
    bool family_known = true;

    Fractals m_fractals() const { return ceil_div(m, fractal_rows); }
    Fractals n_fractals() const { return ceil_div(n, fractal_rows); }
    Fractals k_fractals() const { return ceil_div(k, int8_depth); }

    bool mixed() const { return needs_vector_epilogue(); }
    bool nz_weights() const { return x2_format == Format::nz; }
    bool no_transposes() const { return !transpose_x1 && !transpose_x2; }
    bool plain_nz() const { return nz_weights() && no_transposes(); }
    bool x2_batched() const { return element_count(x2_batch) > 1; }

    /// A block's side must be whole blocks of 32 bytes where it is the contiguous axis of its operand.
    Elements m_alignment() const { return transpose_x1 ? data_block_bytes : fractal_rows; }
    Elements n_alignment() const { return transpose_x2 ? fractal_rows : k_alignment(); }
    Elements k_alignment() const { return fractal_depth(operands); }
    Elements x1_contiguous_axis() const { return transpose_x1 ? m : k; }
    Elements x2_contiguous_axis() const { return transpose_x2 ? k : n; }

    /// Both inputs and the output, for `rows` x `columns` of the output.
    double footprint(Elements rows, Elements columns) const {
        return static_cast<double>(rows + columns) * bytes_for(k, operands) +
               static_cast<double>(rows) * columns * size_of(out_dtype);
    }
};

// Layers that the vendor's host code singles out by size. Today's lists sit in a closed library; these are the members
// that an older release (cann-ops, 2025) and the vendor's unit tests reveal.

/// Bars the basic tiler.
bool on_limit_list(const TilerCase& problem);

/// Selects an opt kernel even without a per-token scale.
bool on_kn_list(const TilerCase& problem);

/// Bars the basic tiler and selects the per-token opt kernel.
bool on_token_list(const TilerCase& problem);

/// The 310P planner gives these a 256 x 256 x 128 block, whatever its search found.
bool on_fixed_block_list(const TilerCase& problem);

}  // namespace cubesim
