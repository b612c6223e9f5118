// The vendor library's AscendDequant, up to its last move: float32(sum) x channel scale.
#pragma once

#include <optional>

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

class Dequantiser {
public:
    /// Takes a row of `widest` floats from UB.
    Dequantiser(AiCore& core, Elements widest) : core_(core), scale_row_(core.ub(DType::float32, widest)) {}

    /// Without `scales`, the one for all columns is in Register::scale.
    void multiply(const TensorView& products, const TensorView& sums, const std::optional<TensorView>& scales) {
        const TensorView row = scale_row_.first(sums.columns());
        stage_scales(row, scales);
        core_.cast(products, sums);
        core_.barrier(Pipe::vector);
        const Span whole_repeats{0, round_down(sums.columns(), vector_lanes)};
        for (const Span columns : {whole_repeats, Span{whole_repeats.size, sums.columns() % vector_lanes}}) {
            if (columns.size == 0) continue;
            core_.mul(products.columns(columns), products.columns(columns), row.columns(columns), By::repeats);
            core_.barrier(Pipe::vector);
        }
    }

private:
    /// The library moves floats by adding zero, which turns -0 into +0.
    void stage_scales(const TensorView& row, const std::optional<TensorView>& scales) {
        if (!scales) {
            core_.dup(row, Register::scale);
            core_.barrier(Pipe::vector);
            core_.adds(row, row, 0.0F);
        } else if (scales->dtype == DType::float32) {
            core_.adds(row, scales->first(row.extent()), 0.0F);
        } else {
            core_.cast(row, scales->first(row.extent()));
        }
        core_.barrier(Pipe::vector);
    }

    AiCore& core_;
    TensorView scale_row_;
};

}  // namespace cubesim
