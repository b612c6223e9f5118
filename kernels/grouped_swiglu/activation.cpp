#include "kernels/grouped_swiglu/activation.hpp"

#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::grouped_swiglu {

void apply_token_scale(AiCore& core, const TensorView& row, const TensorView& scale) {
    core.get_value(Register::token, scale);
    core.sync(Pipe::scalar, Pipe::vector, "token scale in register");
    core.muls(row, row, Register::token);
}

void Activation::finish(const TensorView& row, Count index) {
    const TensorView gate = row.first(width_);
    const TensorView up = row.columns({width_, width_});
    activate(gate, up);
    core_.abs(up, gate);
    quantizer::reduce_peak(core_, peak_, up);
    derive_scale(index);
    core_.muls(gate, gate, Register::scale);
    narrow(gate, index);
}

/// The result replaces the gate.
void Activation::activate(const TensorView& gate, const TensorView& up) {
    if (const float limit = options_.limit; limit > 0) {
        core_.mins(up, up, limit);
        core_.maxs(up, up, -limit);
        core_.mins(gate, gate, limit);
    }
    quantizer::silu(core_, scratch_, gate, scratch_);
    core_.mul(scratch_, up, scratch_);
    stop_if(options_.stops_all_pipes);
    core_.vcopy(gate, scratch_);
}

void Activation::derive_scale(Count index) {
    const bool stops = options_.stops_for_scale;
    stops ? stop_if(true) : core_.sync(Pipe::vector, Pipe::scalar, "peak in UB");
    core_.get_value(Register::scale, peak_);
    core_.emit(ScalarOp{ScalarOpcode::div, Register::scale, Register::scale, quantizer::int8_peak});
    stop_if(stops);
    stop_if(stops);
    core_.set_value(scales_.element(index), Register::scale);
    stop_if(stops);
    core_.emit(ScalarOp{ScalarOpcode::div, Register::scale, 1.0F, Register::scale});
    stops ? stop_if(true) : core_.sync(Pipe::scalar, Pipe::vector, "scale in register");
}

/// Straight to float16, so each value is rounded twice.
void Activation::narrow(const TensorView& row, Count index) {
    const TensorView halves = row.as(DType::float16);
    core_.cast(halves, row);
    core_.cast(values_.row(index), halves);

    // Timing only. The vendor packs these rows, and where one starts in the middle of a block, the scalar unit moves
    // that half. Our rows start at whole blocks.
    const Bytes misplaced = index * width_ % data_block_bytes;
    if (misplaced == 0) return;
    core_.cast(scratch_.as(DType::int8).first(misplaced), halves.first(misplaced));
    stop_if(true);
    for (Bytes byte = 0; byte < misplaced; ++byte) core_.get_value(Register::token, peak_);
    stop_if(true);
}

void Activation::store(const TensorView& out, const TensorView& out_scale) {
    const bool stops = options_.stops_all_pipes;
    stops ? stop_if(true) : core_.sync(Pipe::vector, Pipe::mte3, "rows ready");
    core_.copy(out_scale, scales_.first(out.rows()));
    stop_if(stops);
    core_.copy(out, values_.first(out.extent()));
    stop_if(stops);
}

}  // namespace cubesim::grouped_swiglu
