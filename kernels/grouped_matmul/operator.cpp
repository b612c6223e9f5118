#include "kernels/grouped_matmul/operator.hpp"

#include <numeric>
#include <utility>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/int4_plan.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

// The call that a framework makes, from sizes and types or from a user's tensors.

Shape stated_group_sizes(const Values& values) {
    const std::optional<Count> experts = values.find(gm::experts);
    if (experts) require_list_length(*experts);
    if (experts && !values.find(gm::group_sizes)) return even_sizes(values.at(gm::m), *experts);
    Shape sizes = values.at(gm::group_sizes);
    require_list_length(std::ssize(sizes));
    if (experts && experts != std::ssize(sizes))
        throw InputError("--group-sizes has {} sizes, but there are {} experts", sizes.size(), *experts);
    return sizes;
}

Shape group_list_shape(Count experts, ListType type) {
    return type == ListType::pairs ? Shape{experts, 2} : Shape{experts};
}

/// Fills in the sizes that the options leave open from the tensors that have a shape.
Values with_grouped_sizes_from(const Tensors& inputs, Values values) {
    if (const Shape& x = inputs[gm::x1].shape; x.size() == 2) {
        values.set_default(gm::m, rows_of(x));
        values.set_default(gm::k, columns_of(x));
    }
    if (const Shape& weight = inputs[gm::x2].shape; weight.size() == 3) {
        const bool transposed = values.is_on(gm::transpose_x2);
        values.set_default(gm::experts, weight.front());
        values.set_default(transposed ? gm::n : gm::k, rows_of(weight));
        values.set_default(transposed ? gm::k : gm::n, columns_of(weight));
    }
    if (const Shape& scale = inputs[gm::x2_scale].shape; scale.size() >= 2) values.set_default(gm::n, scale.back());
    if (const Shape& list = inputs[gm::group_list].shape; !list.empty()) values.set_default(gm::experts, list.front());
    return values;
}

/// A weight of int32 holds int4, and one of int8 does if the field says so.
void take_int4_weight(Values& values, Tensors& inputs) {
    if (inputs[gm::x2].dtype == DType::int32 || inputs[gm::x2_nz].dtype == DType::int32)
        values.set_default(gm::x2_dtype, DType::int4);
    if (inputs[gm::x2] && values.find(gm::x2_dtype) == DType::int4)
        inputs.set(gm::x2, as_int4(inputs[gm::x2], gm::x2.name));
}

/// As frameworks do when they load a W4A8 layer: the bits of each float32, with zeros above them.
Tensor zero_extended(const Tensor& scales) {
    Tensor words = Tensor::allocate(scales.shape, DType::uint64);
    for (Elements i = 0; i < scales.size(); ++i) store(words.bytes.data(), i, scales.bits(i));
    return words;
}

/// Totals and sizes look alike, and reading one as the other can give a wrong result without any error.
void settle_list_type(Values& values, const Tensor& list) {
    if (list.shape.size() == 2) values.set_default(gm::group_list_type, static_cast<std::int64_t>(ListType::pairs));
    if (!values.find(gm::group_list_type))
        throw InputError("say what --group-list holds: --group-list-type 0 for running totals, or 1 for sizes");
}

void add_group_list(Values& values, Tensors& inputs) {
    if (inputs.contains(gm::group_list)) return settle_list_type(values, inputs[gm::group_list]);
    if (!values.find(gm::group_sizes) && !values.find(gm::experts))
        throw InputError("the rows of each expert are not known: give --group-sizes or --group-list");
    const Shape sizes = stated_group_sizes(with_grouped_sizes_from(inputs, values));
    const ListType type = list_type_of(values);
    inputs.set(gm::group_list,
               group_list_tensor(group_list_entries(sizes, type), group_list_shape(std::ssize(sizes), type)));
}

/// Operands of another rank give no product, and validation then names them.
Shape grouped_product_shape(const Shape& x, const Shape& weight, bool transposed) {
    if (x.size() != 2 || weight.size() != 3) return {};
    return {rows_of(x), transposed ? rows_of(weight) : columns_of(weight)};
}

}  // namespace

GroupedMatmul::GroupedMatmul()
    : ExpertsOperator({"grouped_matmul",
                       {gm::x1, gm::x2, gm::x2_nz, gm::bias, gm::x2_scale, gm::offset, gm::antiquant_scale,
                        gm::antiquant_offset, gm::x1_scale, gm::group_list, gm::activation_input,
                        gm::activation_quant_scale, gm::activation_quant_offset, gm::out},
                       {gm::m, gm::k, gm::n, gm::group_sizes, gm::experts, gm::group_list_type, gm::transpose_x2,
                        gm::x2_format, gm::out_dtype, gm::x2_scale_dtype, gm::bias_dtype, gm::per_token,
                        gm::tuning_config, gm::tensor_lists, gm::x2_dtype},
                       {grouped_profiler_type},
                       {gm::no_k_stagger},
                       {gm::decode_accuracy, gm::prefill_accuracy, gm::int4_accuracy}}) {}

SharedPlan GroupedMatmul::plan(const Platform& platform, const Call& call, const Overrides& overrides) const {
    const GroupedProblem problem = validate_grouped(call, platform.soc);
    if (problem.has_int4_weight()) return std::make_shared<Int4GroupedPlan>(platform, problem, call, overrides);
    return std::make_shared<GroupedPlan>(platform, call, overrides);
}

std::vector<std::string_view> GroupedMatmul::tiling_fields() const { return product_tiling_fields({"slice_rows"}); }

/// No tensor shows the hint, and with int32 output the scales are ignored.
bool GroupedMatmul::is_equivalent(std::string_view field, const Values& stated, const Values& found) const {
    if (field == gm::x2_dtype.name) return stated.at(gm::x2_dtype) == DType::int8 && !found.contains(field);
    if (field == gm::x2_scale_dtype.name && found.contains(gm::x2_dtype.name))
        return stated.at(gm::x2_scale_dtype) == DType::float32;
    return field == gm::tuning_config.name || (field == gm::per_token.name && found.at(gm::out_dtype) == DType::int32);
}

const Operator& grouped_matmul_operator() { return instance_of<GroupedMatmul>(); }

std::pair<Call, GroupedProblem> ExpertsOperator::operands_from_fields(const Values& values) {
    const Shape sizes = stated_group_sizes(values);
    const Elements rows = std::reduce(sizes.begin(), sizes.end());
    const GroupedProblem problem{.m = values.find(gm::m).value_or(rows),
                                 .k = values.at(gm::k),
                                 .n = values.at(gm::n),
                                 .experts = std::ssize(sizes),
                                 .transpose_x2 = values.is_on(gm::transpose_x2),
                                 .x2_format = values.find(gm::x2_format).value_or(Format::nz),
                                 .out_dtype = values.find(gm::out_dtype).value_or(DType::float16),
                                 .list_type = list_type_of(values),
                                 .x2_dtype = values.find(gm::x2_dtype).value_or(DType::int8)};
    if (rows > problem.m) throw InputError("the group sizes add up to {}, which is more than m = {}", rows, problem.m);
    if (problem.is_empty()) throw InputError("m is {} and n is {}, so nothing is launched", problem.m, problem.n);

    Call call{{}, values};
    call.attributes.set(gm::list_entries, group_list_entries(sizes, problem.list_type));
    call.tensors.set(gm::x1, TensorDescription{{problem.m, problem.k}, DType::int8});
    call.tensors.set(gm::x2, TensorDescription{problem.x2_dimensions(), problem.x2_dtype, problem.x2_format});
    call.tensors.set(gm::group_list,
                     TensorDescription{group_list_shape(problem.experts, problem.list_type), DType::int64});
    return {std::move(call), problem};
}

Call GroupedMatmul::call_from_fields(const Values& values) const {
    auto [call, problem] = operands_from_fields(values);
    const Shape by_expert{problem.experts, problem.n};
    call.tensors.set(gm::out, TensorDescription{{problem.m, problem.n}, problem.out_dtype});
    if (problem.has_int4_weight()) {
        // Frameworks make only one such call, so these need no options.
        const DType stated = values.find(gm::x2_scale_dtype).value_or(DType::uint64);
        call.tensors.set(gm::x2_scale, TensorDescription{{problem.experts, 1, problem.n},
                                                         stated == DType::float32 ? DType::uint64 : stated});
        call.tensors.set(gm::x1_scale, TensorDescription{{problem.m}, DType::float32});
        call.tensors.set(gm::bias, TensorDescription{by_expert, DType::float32});
    } else if (problem.dequantises()) {
        call.tensors.set(gm::x2_scale,
                         TensorDescription{by_expert, values.find(gm::x2_scale_dtype).value_or(problem.scale_dtype())});
    }
    if (values.is_on(gm::per_token)) call.tensors.set(gm::x1_scale, TensorDescription{{problem.m}, DType::float32});
    if (const std::optional<DType> bias = values.find(gm::bias_dtype))
        call.tensors.set(gm::bias, TensorDescription{by_expert, bias});
    return call;
}

void ExpertsOperator::complete_inputs(Values& values, Tensors& inputs) const {
    if (!inputs.contains(gm::x1) || inputs.contains(gm::x2) == inputs.contains(gm::x2_nz))
        throw InputError("values need --x1, and one of --x2 and --x2-nz");
    take_int4_weight(values, inputs);
    if (values.find(gm::x2_dtype) == DType::int4 && inputs[gm::x2_scale].dtype == DType::float32)
        inputs.set(gm::x2_scale, zero_extended(inputs[gm::x2_scale]));
    add_group_list(values, inputs);
    if (inputs.contains(gm::x2_nz)) {
        const Call outline = call_from_fields(with_grouped_sizes_from(inputs, values));
        inputs.set(gm::x2, weight_in_blocks(inputs[gm::x2_nz], outline.tensors[gm::x2]->shape,
                                            *outline.tensors[gm::x2]->dtype));
        inputs.erase(gm::x2_nz);
        if (values.find(gm::x2_format) == Format::nd)
            throw InputError("--x2-format disagrees with the tensors, where it is nz");
    }
}

/// The API wants an axis for groups of k in the scales of an int4 weight. A file need not have it.
void GroupedMatmul::complete_inputs(Values& values, Tensors& inputs) const {
    ExpertsOperator::complete_inputs(values, inputs);
    Tensor scale = inputs[gm::x2_scale];
    if (inputs[gm::x2].dtype != DType::int4 || scale.shape.size() != 2) return;
    scale.shape.insert(scale.shape.begin() + 1, 1);
    inputs.set(gm::x2_scale, std::move(scale));
}

Call ExpertsOperator::inputs_from_tensors(const Values& arguments, Tensors& inputs) {
    if (inputs[gm::x2].dtype == DType::int32 && inputs[gm::x1].dtype == DType::int8)
        inputs.set(gm::x2, as_int4(inputs[gm::x2], gm::x2.name));
    Call call{{}, arguments};
    for (const auto& [name, tensor] : inputs) {
        const Format format = name == gm::x2.name ? arguments.find(gm::x2_format).value_or(Format::nz) : Format::nd;
        const bool is_required = name == gm::x1.name || name == gm::x2.name || name == gm::group_list.name;
        if (is_required || tensor.shape != Shape{0})
            call.tensors.set(name, TensorDescription{tensor.shape, tensor.dtype, format});
    }
    const Tensor& list = inputs[gm::group_list];
    if (list.dtype == DType::int64 && list.size() <= 2 * max_list_entries)
        call.attributes.set(gm::list_entries, list.integers());
    return call;
}

Call GroupedMatmul::call_from_tensors(const Values& arguments, Tensors& inputs) const {
    Call call = inputs_from_tensors(arguments, inputs);
    const Shape out =
        grouped_product_shape(inputs[gm::x1].shape, inputs[gm::x2].shape, arguments.is_on(gm::transpose_x2));
    call.tensors.set(gm::out, TensorDescription{out, arguments.find(gm::out_dtype).value_or(DType::float16)});
    return call;
}

void ExpertsOperator::add_raw(const Values& stated, const ByName<RawTensor>& raw, Tensors& inputs) const {
    Values values = stated;
    if (raw.contains(gm::group_list)) {
        const RawTensor& list = raw[gm::group_list];
        const Bytes entry_bytes = size_of(DType::int64) * (list_type_of(values) == ListType::pairs ? 2 : 1);
        const Shape shape = group_list_shape(std::ssize(list.bytes.bytes) / entry_bytes, list_type_of(values));
        inputs.set(gm::group_list, list.as(DType::int64, {shape}));
    }
    Tensors shaped = inputs;  // complete_inputs() must still see the weight's own type
    take_int4_weight(values, shaped);
    const bool is_int4 = values.find(gm::x2_dtype) == DType::int4;
    values.set(gm::per_token, true).set_default(gm::bias_dtype, is_int4 ? DType::float32 : DType::int32);
    const Call call = call_from_fields(with_grouped_sizes_from(shaped, values));
    for (const auto& [slot, tensor] : raw) {
        const bool is_blocked = slot == gm::x2_nz.name;
        const std::optional<TensorDescription>& wanted = call.tensors[is_blocked ? gm::x2.name : slot];
        if (!wanted) throw InputError("{}: the options describe a call without {}", tensor.file, slot);
        Shape shape = wanted->shape;
        DType dtype = *wanted->dtype;
        if (is_blocked) {
            shape.back() = bytes_for(shape.back(), std::exchange(dtype, DType::int8));
            shape = nz_storage_shape(shape);
        }
        if (is_int4 && slot == gm::x2_scale.name) {
            const bool has_floats =
                std::ssize(tensor.bytes.bytes) == approximate_count(shape) * size_of(DType::float32);
            dtype = values.find(gm::x2_scale_dtype).value_or(has_floats ? DType::float32 : dtype);
        }
        inputs.set(slot, tensor.as(dtype, {shape}));
    }
}

}  // namespace cubesim
