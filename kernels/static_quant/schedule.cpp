#include "kernels/static_quant/schedule.hpp"

#include "kernels/toolkit/vector_code.hpp"

namespace cubesim::static_quant {
namespace {

using quantizer::RowsInMemory;

/// A core goes down one strip of columns at a time, with that strip's scales and offsets in UB.
class StripKernel final : public quantizer::CoreKernel {
public:
    StripKernel(std::shared_ptr<const Setup> setup, Count core)
        : CoreKernel(setup->family),
          setup_(std::move(setup)),
          rows_(tiling_.rows_of_core(core)),
          columns_(tiling_.columns_of_core(core)) {}

private:
    /// The scale or the offset.
    struct Parameter {
        Address source;
        DType dtype = DType::float32;
        Register single = Register::zero;
        Bytes floats = 0;
        Bytes as_given = 0;
    };

    Parameter parameter(Address source, DType dtype, Register single) {
        if (scales_from_registers(problem_)) return {source, dtype, single};
        const Bytes floats = ub_.take(width_ * float_bytes);
        return {source, dtype, single, floats, dtype == DType::float32 ? floats : ub_.take(width_ * size_of(dtype))};
    }

    Count passes_per_strip() const { return rows_.pieces(tiling_.rows_per_pass); }
    Count passes() const override { return columns_.pieces(width_) * passes_per_strip(); }

    void pass(Count index) override {
        const Span strip = columns_.piece(index / passes_per_strip(), width_);
        const Span rows = rows_.piece(index % passes_per_strip(), tiling_.rows_per_pass);
        if (index == 0 || (rows.first == rows_.first && !problem_.has_one_scale())) {
            if (index > 0) code_.sync(Pipe::vector, Pipe::mte2, "scales free");
            load_parameter(scale_, strip);
            if (offset_) load_parameter(*offset_, strip);
        }

        const Bytes input = inputs_.acquire();
        load(input, rows, strip);
        inputs_.publish();
        const Bytes output = outputs_.acquire();
        for (Elements row = 0; row < rows.size; ++row)
            quantize_row(output + row * width_, input + row * input_pitch_, strip.size);
        inputs_.release();
        outputs_.publish();
        store(output, rows, strip);
        outputs_.release();
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    void load_parameter(const Parameter& parameter, Span strip) {
        if (scales_from_registers(problem_))
            return code_.emit(ScalarLoad{parameter.single, parameter.source, parameter.dtype});
        const Span part = problem_.has_one_scale() ? Span{0, 1} : strip;
        const RowsInMemory source{parameter.source, part.end(), size_of(parameter.dtype)};
        code_.emit(source.load(parameter.as_given, {0, 1}, part, 0));
        code_.sync(Pipe::mte2, Pipe::vector, "scales ready");
        widen(parameter, part.size);
        if (problem_.has_one_scale())
            VectorCode(code_).broadcast_column(parameter.floats, parameter.floats, values_, 1, width_);
    }

    void widen(const Parameter& parameter, Elements lanes) {
        if (parameter.dtype == DType::float32) return;
        if (parameter.dtype != DType::int8)
            return cast(parameter.floats, DType::float32, parameter.as_given, parameter.dtype, lanes);
        cast(values_, DType::float16, parameter.as_given, DType::int8, lanes);
        cast(parameter.floats, DType::float32, values_, DType::float16, lanes);
        if (!problem_.unsigned_offset) return;
        // The instruction set has no uint8, so a byte that read as negative gets 256 back: v - 256 * floor(v / 256).
        constexpr float byte_range = 256;
        with_scalar(VectorOpcode::muls, values_, parameter.floats, 1 / byte_range, lanes);
        cast(values_, DType::int32, values_, DType::float32, lanes, Rounding::floor);
        cast(values_, DType::float32, values_, DType::int32, lanes);
        with_scalar(VectorOpcode::muls, values_, values_, -byte_range, lanes);
        combine(VectorOpcode::add, parameter.floats, {parameter.floats}, {values_}, lanes);
    }

    void quantize_row(Bytes output, Bytes input, Elements lanes) {
        Bytes source = input;
        if (problem_.x.dtype != DType::float32) {
            cast(values_, DType::float32, input, problem_.x.dtype, lanes);
            source = values_;
        }
        const auto apply = [&](const Parameter& parameter, VectorOpcode by_vector, VectorOpcode by_register) {
            if (scales_from_registers(problem_)) {
                with_scalar(by_register, values_, source, parameter.single, lanes);
            } else {
                combine(by_vector, values_, {source}, {parameter.floats}, lanes);
            }
            source = values_;
        };
        apply(scale_, problem_.divides ? VectorOpcode::div : VectorOpcode::mul, VectorOpcode::muls);
        if (problem_.multiplies_twice) apply(scale_, VectorOpcode::mul, VectorOpcode::muls);
        if (offset_) apply(*offset_, VectorOpcode::add, VectorOpcode::adds);
        narrow(output, values_, lanes, DType::int32, problem_.rounding);
    }

    bool copies_row_by_row() const { return setup_->family == Family::atlas_310p; }

    void load(Bytes input, Span rows, Span strip) {
        const RowsInMemory source{setup_->x, tiling_.columns, size_of(problem_.x.dtype)};
        if (!copies_row_by_row()) return code_.emit(source.load(input, rows, strip, input_pitch_));
        for (Elements row = 0; row < rows.size; ++row)
            code_.emit(source.load(input + row * input_pitch_, rows.piece(row, 1), strip, input_pitch_));
    }

    void store(Bytes output, Span rows, Span strip) {
        const RowsInMemory target{setup_->y, tiling_.columns};
        if (!copies_row_by_row()) return code_.emit(target.store(output, rows, strip, width_));
        for (Elements row = 0; row < rows.size; ++row) {
            code_.emit(target.store(output + row * width_, rows.piece(row, 1), strip, width_));
            code_.barrier(Pipe::mte3);
        }
    }

    const std::shared_ptr<const Setup> setup_;
    const Problem& problem_ = setup_->problem;
    const Tiling& tiling_ = setup_->tiling;
    const Span rows_;
    const Span columns_;
    const Elements width_ = tiling_.columns_per_pass;
    const Bytes input_pitch_ = width_ * size_of(problem_.x.dtype);

    BufferRing inputs_{code_, quantizer::input_channel, ub_, tiling_.rows_per_pass* input_pitch_, 1};
    BufferRing outputs_{code_, quantizer::output_channel, ub_, tiling_.rows_per_pass* width_, 1};
    const Bytes values_ = ub_.take(width_ * float_bytes);
    const Parameter scale_ = parameter(setup_->scale, problem_.scale_dtype, Register::scale);
    const std::optional<Parameter> offset_ =
        problem_.offset_dtype ? std::optional(parameter(setup_->offset, *problem_.offset_dtype, Register::token))
                              : std::nullopt;
};

}  // namespace

std::unique_ptr<quantizer::CoreKernel> strip_kernel(std::shared_ptr<const Setup> setup, Count core) {
    return std::make_unique<StripKernel>(std::move(setup), core);
}

}  // namespace cubesim::static_quant
