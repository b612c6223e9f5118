#include "kernels/dequant_swiglu/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/limits.hpp"

namespace cubesim::dequant_swiglu {
namespace {

template <class... Args>
void require_tileable(bool holds, std::string_view rule, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds) throw Refusal(Status::refused_late, rule, fmt::format(format, std::forward<Args>(args)...));
}

void check_swiglu_dtypes(const Call& call, const Soc& soc) {
    const auto require = [&](const TensorSlot& slot, std::vector<DType> dtypes) {
        if (const auto& tensor = call.tensors[slot])
            quantizer::require_dtype(*tensor, slot.api_name, std::move(dtypes), soc, "rule U2");
    };
    require(x, {DType::int32, DType::float16, DType::bfloat16});
    require(weight_scale, {DType::float32});
    require(x_scale, {DType::float32});
    require(smooth, {DType::float32, DType::float16, DType::bfloat16});
    require(out, {DType::int8});
    require(out_scale, {DType::float32});
}

/// The clamping, in mode 1.
std::optional<Clamping> checked_attributes(const Values& attributes, std::int64_t rank) {
    const std::string mode = attributes.find(quant_mode).value_or("dynamic");
    require_tileable(mode == "dynamic" || mode == "static", "rule U3",
                     "quantMode is '{:.20}', but must be static or dynamic", mode);
    const std::string type = attributes.find(dst_type).value_or("int8");
    require_tileable(type == "int8", "rule U3", "dstType is {}, but y is int8", type);
    const std::string rounding = attributes.find(round_mode).value_or("rint");
    require_tileable(rounding == "rint", "rule U3", "roundMode is '{:.20}', but int8 takes only rint", rounding);
    const std::int64_t variant = attributes.find(swiglu_mode).value_or(0);
    require_tileable(variant == 0 || variant == 1, "rule U3", "swigluMode is {}, but must be 0 or 1", variant);
    const Clamping clamping{attributes.find(swiglu_limit).value_or(0), attributes.find(glu_alpha).value_or(1),
                            attributes.find(glu_bias).value_or(0)};
    require_tileable(variant == 0 || (clamping.limit >= 0 && std::isfinite(clamping.limit) &&
                                      std::isfinite(clamping.alpha) && std::isfinite(clamping.up_bias)),
                     "rule U3",
                     "clampLimit, gluAlpha and gluBias are {}, {} and {}: all must be finite, and the first "
                     "not negative",
                     clamping.limit, clamping.alpha, clamping.up_bias);

    const std::int64_t axis = attributes.find(activate_dim).value_or(-1);
    require_modelled(axis == -1 || axis == rank - 1, "an activateDim other than the last");
    require_modelled(mode == "dynamic", "static quantization; frameworks pass quant_mode=1, which is dynamic");
    require_modelled(attributes.find(activate_left).value_or(true),
                     "activate_left=False; frameworks pass True, for the gate in the first half of a row");
    return variant == 1 ? std::optional(clamping) : std::nullopt;
}

/// One row for each group. A single row may have any shape.
void require_rows_of(const TensorDescription& tensor, std::string_view name, Count groups, Elements columns) {
    require_tileable(groups > 1 ? tensor.shape == Shape{groups, columns} : tensor.elements() == columns, "rule U5",
                     "{} has shape {}, but must be {}", name, shape_text(tensor.shape),
                     shape_text(groups > 1 ? Shape{groups, columns} : Shape{columns}));
}

void check_swiglu_scales(const Call& call, const Problem& problem) {
    if (problem.dequantizes()) {
        require_rows_of(*call.tensors[weight_scale], weight_scale.api_name, problem.groups, problem.x.columns());
        const std::optional<TensorDescription>& tokens = call.tensors[x_scale];
        require_modelled(tokens.has_value(), "an int32 x without activationScale");
        require_tileable(tokens->elements() == problem.x.rows(), "rule U5",
                         "activationScale has shape {}, but x has {} rows", shape_text(tokens->shape),
                         problem.x.rows());
    }
    if (const std::optional<TensorDescription>& factors = call.tensors[smooth]) {
        require_modelled(factors->dtype == DType::float32, "a 16-bit quantScale");
        require_modelled(factors->elements() != std::max<Count>(problem.groups, 1) || problem.width() == 1,
                         "a quantScale with one value for all columns");
        require_rows_of(*factors, smooth.api_name, problem.groups, problem.width());
    }
}

Count checked_groups(const TensorDescription& list, const quantizer::Activations& input) {
    require_tileable(list.dtype == DType::int64, "rule U5", "groupIndex is {}, but must be int64", list.dtype_name());
    require_modelled(list.shape.size() == 1 && list.elements() > 0, "a groupIndex of shape {}", shape_text(list.shape));
    require_modelled(input.dtype == DType::int32 && input.shape.size() == 2,
                     "a groupIndex with an x that is not a matrix of int32");
    require_countable_groups(list.elements());
    return list.elements();
}

/// A device checks nothing here.
void require_groups_within_x(const Shape& sizes, Elements rows) {
    Elements first = 0;
    for (const Elements& size : sizes) {
        if (size < 0 || size > rows - first) {
            const bool could_be_totals = size > 0 && std::ranges::is_sorted(sizes) && sizes.back() <= rows;
            throw InputError(
                "groupIndex[{}] is {}, so the group that starts at row {} is not within the {} rows of x{}",
                &size - sizes.data(), size, first, rows,
                could_be_totals ? ": the list holds row counts, not running totals" : "");
        }
        first += size;
    }
}

}  // namespace

void require_countable_groups(Count groups) {
    constexpr Count max_groups = 1 << 16;
    if (groups > max_groups) throw BeyondLimit(fmt::format("there may be at most {} groups", max_groups));
}

Elements Problem::written_rows() const {
    return groups == 0 ? x.rows() : std::reduce(group_sizes.begin(), group_sizes.end());
}

Shape Problem::output_shape() const {
    Shape shape = x.leading();
    shape.push_back(width());
    return shape;
}

Values Problem::fields() const {
    Values values = x.fields();
    values.set(dequant_swiglu::smoothed, smoothed).set(swiglu_mode, clamping ? 1 : 0);
    if (groups > 0) values.set(experts, groups).set(dequant_swiglu::group_sizes, group_sizes);
    if (clamping)
        values.set(swiglu_limit, clamping->limit).set(glu_alpha, clamping->alpha).set(glu_bias, clamping->up_bias);
    return values;
}

Problem validate(const Call& call, const Soc& soc) {
    const TensorDescription& input = call.required(x, "rule U1");
    const TensorDescription& values = call.required(out, "rule U1");
    const TensorDescription& scales = call.required(out_scale, "rule U1");
    if (input.dtype == DType::int32) call.required(weight_scale, "rule U1");
    if (soc.is_310p()) throw Refusal(Status::runtime_error, "rule U1", "the 310P has no DequantSwigluQuant");
    quantizer::require_plain_tensors(call, dequant_swiglu_operator().slots());
    check_swiglu_dtypes(call, soc);

    Problem problem{.x = {input.shape, *input.dtype},
                    .clamping = checked_attributes(call.attributes, std::ssize(input.shape)),
                    .smoothed = call.tensors[smooth].has_value()};
    require_modelled(!call.tensors[bias] && !call.tensors[offset], "a bias or a quantOffset");
    const Elements columns = problem.x.columns();
    require_tileable(input.shape.size() >= 2 && input.shape.size() <= quantizer::max_dimensions && columns % 2 == 0,
                     "rule U4", "x has shape {}, but must have 2 to {} dimensions, of which the last is even",
                     shape_text(input.shape), quantizer::max_dimensions);
    quantizer::require_shape(values, "y", problem.output_shape(), input.shape, "rule U4", Status::refused_late);
    quantizer::require_shape(scales, "scale", problem.x.leading(), input.shape, "rule U4", Status::refused_late);
    if (const auto& list = call.tensors[group_list]) problem.groups = checked_groups(*list, problem.x);
    check_swiglu_scales(call, problem);

    const Elements max_columns = problem.clamping ? max_clamped_columns : max_batched_columns;
    require_tileable(!problem.is_batched() || (columns % batched_column_step == 0 && columns <= max_columns), "rule U6",
                     "x has rows of {}, but with a groupIndex or in mode 1 they must be a multiple of 64, up to {}",
                     columns, max_columns);
    if (problem.groups > 0) problem.group_sizes = call.attributes.find(list_entries).value_or(Shape{});
    require_groups_within_x(problem.group_sizes, problem.x.rows());
    return problem;
}

}  // namespace cubesim::dequant_swiglu
