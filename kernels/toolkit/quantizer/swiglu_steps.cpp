#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::quantizer {

using View = AiCore::View;

void silu(AiCore& core, View dst, View gate, View scratch, float alpha) {
    core.muls(scratch, gate, -alpha);
    core.exp(scratch, scratch);
    core.adds(scratch, scratch, 1.0F);
    core.div(dst, gate, scratch);
}

void reduce_peak(AiCore& core, View peak, View magnitudes) {
    Elements left = magnitudes.columns();
    for (; left > vector_lanes; left = ceil_div(left, vector_lanes)) {
        const Count whole = left / vector_lanes;
        core.reduce(VectorOpcode::reduce_max, magnitudes.reshape(whole), magnitudes.reshape({whole, vector_lanes}));
        if (const Span ragged{whole * vector_lanes, left % vector_lanes}; ragged.size > 0)
            core.reduce(VectorOpcode::reduce_max, magnitudes.element(whole), magnitudes.columns(ragged));
    }
    core.reduce(VectorOpcode::reduce_max, peak, magnitudes.first(left));
}

void accumulate_groups(AiCore& core, VectorOpcode opcode, View result, View row, Span groups, Elements lanes) {
    if (groups.size <= 0 || lanes == 0) return;
    const Elements group = repeat_bytes / size_of(row.dtype);
    const TensorView running = result.first(lanes).repeated(groups.size);
    core.binary(opcode, running, row.reshape({groups.end(), group}).slice(groups, {0, lanes}), running, By::repeats);
}

void accumulate_row(AiCore& core, VectorOpcode opcode, View result, View row, Count first_group) {
    const Elements group = repeat_bytes / size_of(row.dtype);
    const Count whole = row.columns() / group;
    accumulate_groups(core, opcode, result, row, {first_group, whole - first_group}, group);
    if (whole >= first_group) accumulate_groups(core, opcode, result, row, {whole, 1}, row.columns() % group);
}

}  // namespace cubesim::quantizer
