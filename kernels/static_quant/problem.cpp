#include "kernels/static_quant/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernels/limits.hpp"

namespace cubesim::static_quant {
namespace {

using quantizer::require_dtype;

using NamedRounding = std::pair<std::string_view, Rounding>;
constexpr std::array<NamedRounding, 4> round_modes{
    {{"round", Rounding::even}, {"floor", Rounding::floor}, {"ceil", Rounding::ceil}, {"trunc", Rounding::trunc}}};

class CallCheck {
public:
    CallCheck(const Call& call, const Soc& soc)
        : call_(call),
          soc_(soc),
          x_(call.required(x, "rule S1")),
          scale_(call.required(scale, "rule S1")),
          y_(call.required(out, "rule S1")),
          offset_(call.tensors[offset]),
          axis_(call.attributes.find(axis).value_or(-1)) {
        quantizer::require_plain_tensors(call, static_quant_operator().slots());
    }

    Problem as_ascend_quant() const {
        require_valid(rank() > 0, "rule S3", "x has no dimensions: give it at least one");
        require_floats();
        if (offset_) require_dtype(*offset_, "offset", {*scale_.dtype}, soc_, "rule S2");
        if (x_.dtype != DType::float32) require_dtype(scale_, "scale", {*x_.dtype}, soc_, "rule S2");
        const TensorDescription y = y_.holds_int4() ? quantizer::checked_int4(y_, soc_, "rule S2") : y_;
        require_dtype(y, "y", {DType::int8, DType::int4}, soc_, "rule S2");
        require_named_output("dstType");
        const std::int64_t axes = soc_.is_310p() ? 1 : 2;
        require_valid(has_axis() && place_of_axis() >= rank() - axes, "rule S4", "axis is {}, but must be {} of x's {}",
                      axis_, axes == 1 ? "the last" : "one of the last two", rank());
        require_shapes(y);
        require_valid(scale_.shape.size() == 1 || scale_.shape.size() == x_.shape.size(), "rule S4",
                      "scale has shape {}, but must have 1 dimension, or as many as x", shape_text(scale_.shape));
        require_scales_along_last_axis();

        const std::string mode = call_.attributes.find(round_mode).value_or("round");
        const auto* known = std::ranges::find(round_modes, mode, &NamedRounding::first);
        require_valid(known != round_modes.end(), "rule S5",
                      "roundMode is '{:.20}', but must be round, floor, ceil or trunc", mode);
        Problem problem = outline();
        problem.multiplies_twice = call_.attributes.is_on(sqrt_mode);
        problem.rounding = known->second;
        problem.out_dtype = *y.dtype;
        return problem;
    }

    Problem as_quantize() const {
        require_shapes(y_);
        require_valid(scale_.shape.size() == 1, "rule S4", "scales has shape {}, but must have 1 dimension",
                      shape_text(scale_.shape));
        require_valid(scale_.elements() == 1 || has_axis(), "rule S4", "axis is {}, but x has {} dimensions", axis_,
                      rank());
        require_scales_along_last_axis();
        require_floats();
        const bool is_unsigned = offset_ && offset_->dtype_name() == "uint8";
        if (offset_ && !is_unsigned)
            require_dtype(*offset_, "zeroPoints", {DType::int8, DType::int32, DType::bfloat16}, soc_, "rule S2");
        require_modelled(y_.dtype_name() != "uint8" && y_.dtype != DType::int32, "uint8 or int32 output");
        require_dtype(y_, "y", {DType::int8}, soc_, "rule S2");
        require_named_output("dtype");
        const auto is_bfloat16 = [](const TensorDescription& tensor) { return tensor.dtype == DType::bfloat16; };
        const bool any = is_bfloat16(scale_) || (offset_ && is_bfloat16(*offset_));
        const bool all = is_bfloat16(x_) && is_bfloat16(scale_) && (!offset_ || is_bfloat16(*offset_));
        require_valid(all || !any, "rule S2", "if scales or zeroPoints is bfloat16, then both and x must be");
        require_valid(
            !call_.attributes.is_on(sqrt_mode) && call_.attributes.find(round_mode).value_or("round") == "round",
            "rule S5", "Quantize, which divides, has neither sqrtMode nor roundMode");

        Problem problem = outline();
        problem.divides = true;
        problem.unsigned_offset = is_unsigned;
        if (is_unsigned) problem.offset_dtype = DType::int8;
        return problem;
    }

private:
    std::int64_t rank() const { return std::ssize(x_.shape); }
    bool has_axis() const { return axis_ >= -rank() && axis_ < rank(); }
    std::int64_t place_of_axis() const { return axis_ < 0 ? axis_ + rank() : axis_; }

    Problem outline() const {
        return {{x_.shape, *x_.dtype}, scale_.shape, *scale_.dtype, offset_ ? offset_->dtype : std::nullopt};
    }

    void require_floats() const {
        for (const auto& [tensor, name] : {std::pair{&x_, "x"}, {&scale_, "scale"}})
            require_dtype(*tensor, name, {DType::float32, DType::float16, DType::bfloat16}, soc_, "rule S2");
    }

    void require_named_output(std::string_view attribute) const {
        const std::string named = call_.attributes.find(dst_type).value_or(std::string(y_.dtype_name()));
        require_valid(named == y_.dtype_name(), "rule S2", "{} is {}, but y is {}", attribute, named, y_.dtype_name());
    }

    void require_shapes(const TensorDescription& y) const {
        require_valid(x_.shape.size() <= quantizer::max_dimensions, "rule S3",
                      "x has {} dimensions, but may have at most {}", rank(), quantizer::max_dimensions);
        require_valid(y.shape == x_.shape, "rule S3", "y has shape {}, but x has {}", shape_text(y.shape),
                      shape_text(x_.shape));
        if (!offset_) return;
        require_valid(offset_->shape == scale_.shape, "rule S3", "the offset has shape {}, but the scale has {}",
                      shape_text(offset_->shape), shape_text(scale_.shape));
    }

    /// With one scale, the axis makes no difference.
    void require_scales_along_last_axis() const {
        if (scale_.elements() == 1) return;
        const Elements wanted = x_.shape[place_of_axis()];
        const Elements along = scale_.shape[scale_.shape.size() == 1 ? 0 : place_of_axis()];
        require_valid(scale_.elements() == wanted && along == wanted, "rule S4",
                      "the scale has shape {}, but must hold one value, or {} along axis {} of x {}",
                      shape_text(scale_.shape), wanted, axis_, shape_text(x_.shape));
        require_modelled(place_of_axis() == rank() - 1, "a scale along another axis than the last");
    }

    const Call& call_;
    const Soc& soc_;
    const TensorDescription& x_;
    const TensorDescription& scale_;
    const TensorDescription& y_;
    const std::optional<TensorDescription>& offset_;
    std::int64_t axis_;
};

}  // namespace

Problem validate(const Call& call, const Soc& soc) {
    const CallCheck check(call, soc);
    return call.attributes.is_on(div_mode) ? check.as_quantize() : check.as_ascend_quant();
}

Values fields_from_problem(const Problem& problem) {
    Values values = problem.x.fields();
    values.set(scale_dtype, problem.scale_dtype).set(offset_dtype, problem.offset_dtype);
    values.set(per_tensor, problem.has_one_scale()).set(no_offset, !problem.offset_dtype);
    values.set(div_mode, problem.divides).set(sqrt_mode, problem.multiplies_twice).set(out_dtype, problem.out_dtype);
    values.set(round_mode,
               std::string(std::ranges::find(round_modes, problem.rounding, &NamedRounding::second)->first));
    return values;
}

}  // namespace cubesim::static_quant
