#include "kernels/static_quant/static_plan.hpp"

namespace cubesim::static_quant {
namespace {

/// A core goes down one strip of columns at a time, with that strip's scales and offsets in UB.
class StripKernel final : public quantizer::CoreKernel {
public:
    StripKernel(std::shared_ptr<const Setup> setup, Count group)
        : CoreKernel(setup->family),
          setup_(std::move(setup)),
          rows_(tiling_.rows_of_core(group)),
          columns_(tiling_.columns_of_core(group)) {}

private:
    /// The scale or the offset.
    struct Parameter {
        TensorView source;
        Register single = Register::zero;
        TensorView floats;
        TensorView as_given;
    };

    Parameter parameter(View source, Register single) {
        if (scales_from_registers(problem_)) return {source, single};
        const TensorView floats = ub(DType::float32, width_);
        return {source, single, floats, source.dtype == DType::float32 ? floats : ub(source.dtype, width_)};
    }

    Count passes_per_strip() const { return rows_.pieces(tiling_.rows_per_pass); }
    Count passes() const override { return columns_.pieces(width_) * passes_per_strip(); }

    Span strip_of(Count index) const { return columns_.piece(index / passes_per_strip(), width_); }
    Span rows_of(Count index) const { return rows_.piece(index % passes_per_strip(), tiling_.rows_per_pass); }
    bool loads_parameters(Count index) const {
        return index == 0 || (index % passes_per_strip() == 0 && !problem_.has_one_scale());
    }

    Pattern pattern(Count index) const override {
        const Span strip = strip_of(index);
        const Span rows = rows_of(index);
        Pattern pattern{{rows.size, strip.size, index > 0, loads_parameters(index)},
                        {setup_->x.slice(rows, strip).start(), setup_->y.slice(rows, strip).start()}};
        if (problem_.has_one_scale()) return pattern;
        pattern.origins.push_back(scale_.source.columns(strip).start());
        if (offset_) pattern.origins.push_back(offset_->source.columns(strip).start());
        return pattern;
    }

    void run(Count index) override {
        const Span strip = strip_of(index);
        const Span rows = rows_of(index);
        if (loads_parameters(index)) {
            if (index > 0) sync(Pipe::vector, Pipe::mte2, "scales free");
            load_parameter(scale_, strip);
            if (offset_) load_parameter(*offset_, strip);
        }

        const TensorView input = inputs_.alloc({rows.size, strip.size});
        copy_rows(input, setup_->x.slice(rows, strip));
        inputs_.publish();
        const TensorView output = outputs_.alloc(input.extent());
        for (Elements row = 0; row < rows.size; ++row) quantize_row(output.row(row), input.row(row));
        inputs_.free();
        outputs_.publish();
        copy_rows(setup_->y.slice(rows, strip), output);
        outputs_.free();
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    void load_parameter(const Parameter& parameter, Span strip) {
        if (scales_from_registers(problem_)) return get_value(parameter.single, parameter.source);
        const Span part = problem_.has_one_scale() ? Span{0, 1} : strip;
        copy(parameter.as_given.first(part.size), parameter.source.columns(part));
        sync(Pipe::mte2, Pipe::vector, "scales ready");
        widen(parameter.floats.first(part.size), parameter.as_given.first(part.size));
        if (problem_.has_one_scale()) broadcast_column(parameter.floats, parameter.floats, values_);
    }

    void widen(View floats, View given) {
        if (given.dtype == DType::float32) return;
        if (given.dtype != DType::int8) return cast(floats, given);
        const TensorView spare = values_.first(given.extent());
        cast(spare.as(DType::float16), given);
        cast(floats, spare.as(DType::float16));
        if (!problem_.unsigned_offset) return;
        // The instruction set has no uint8, so a byte that read as negative gets 256 back: v - 256 * floor(v / 256).
        constexpr float byte_range = 256;
        muls(spare, floats, 1 / byte_range);
        cast(spare.as(DType::int32), spare, Rounding::floor);
        cast(spare, spare.as(DType::int32));
        muls(spare, spare, -byte_range);
        add(floats, floats, spare);
    }

    void quantize_row(View output, View input) {
        const TensorView values = values_.first(input.extent());
        if (input.dtype != DType::float32) cast(values, input);
        const TensorView* source = input.dtype == DType::float32 ? &input : &values;
        const auto apply = [&](const Parameter& parameter, VectorOpcode by_vector, VectorOpcode by_register) {
            if (scales_from_registers(problem_)) {
                with_scalar(by_register, values, *source, parameter.single);
            } else {
                binary(by_vector, values, *source, parameter.floats.first(values.extent()));
            }
            source = &values;
        };
        apply(scale_, problem_.divides ? VectorOpcode::div : VectorOpcode::mul, VectorOpcode::muls);
        if (problem_.multiplies_twice) apply(scale_, VectorOpcode::mul, VectorOpcode::muls);
        if (offset_) apply(*offset_, VectorOpcode::add, VectorOpcode::adds);
        cast(output, round_to_float16(values, DType::int32, problem_.rounding));
    }

    /// Without byte-exact copies, the kernel takes a row at a time, and waits for each that it stores.
    void copy_rows(View dst, View src) {
        if (chip.has_byte_exact_copies) return copy(dst, src);
        for (Elements row = 0; row < src.rows(); ++row) {
            copy(dst.row(row), src.row(row));
            if (dst.space() == Space::gm) barrier(Pipe::mte3);
        }
    }

    const std::shared_ptr<const Setup> setup_;
    const Problem& problem_ = setup_->problem;
    const Tiling& tiling_ = setup_->tiling;
    const Span rows_;
    const Span columns_;
    const Elements width_ = tiling_.columns_per_pass;

    Queue inputs_{*this, position::vecin, quantizer::x_flags, {problem_.x.dtype, {tiling_.rows_per_pass, width_}}};
    Queue outputs_{*this, position::vecout, quantizer::y_flags, {problem_.out_dtype, {tiling_.rows_per_pass, width_}}};
    const TensorView values_ = ub(DType::float32, width_);
    const Parameter scale_ = parameter(setup_->scale, Register::scale);
    const std::optional<Parameter> offset_ =
        problem_.offset_dtype ? std::optional(parameter(setup_->offset, Register::token)) : std::nullopt;
};

}  // namespace

std::unique_ptr<quantizer::CoreKernel> strip_kernel(std::shared_ptr<const Setup> setup, Count group) {
    return std::make_unique<StripKernel>(std::move(setup), group);
}

}  // namespace cubesim::static_quant
