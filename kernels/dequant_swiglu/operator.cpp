#include "kernels/dequant_swiglu/operator.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/dequant_swiglu/swiglu_plan.hpp"
#include "kernels/grouped_matmul/group_list.hpp"
#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/limits.hpp"

namespace cubesim {
namespace dequant_swiglu {
namespace {

/// Empty if there are no groups.
Shape stated_sizes(const Values& values) {
    const std::optional<Count> groups = values.find(experts);
    if (groups == 0) throw InputError("--experts is 0: leave it out for a call without groups");
    require_countable_groups(groups.value_or(0));
    const std::optional<Shape> sizes = values.find(group_sizes);
    if (!sizes) return groups ? even_sizes(values.at(m), *groups) : Shape{};
    if (groups && groups != std::ssize(*sizes))
        throw InputError("--group-sizes has {} sizes, but there are {} experts", sizes->size(), *groups);
    return *sizes;
}

/// Mode 0 would ignore these without a word.
void require_mode_of_options(const Values& values) {
    for (const TypedField<double>& field : {swiglu_limit, glu_alpha, glu_bias}) {
        if (values.find(field) && values.find(swiglu_mode).value_or(0) == 0)
            throw InputError("--{} has an effect only with --swiglu-mode 1", option_name(field.name));
    }
}

Call with_outputs(Call call, const quantizer::Activations& input) {
    call.tensors.set(x, TensorDescription{input.shape, input.dtype});
    call.tensors.set(out, TensorDescription{Problem{input}.output_shape(), DType::int8});
    call.tensors.set(out_scale, TensorDescription{input.leading(), DType::float32});
    return call;
}

class DequantSwiglu final : public Operator {
public:
    DequantSwiglu()
        : Operator({.name = "dequant_swiglu",
                    .slots = {x, weight_scale, x_scale, bias, smooth, offset, group_list, out, out_scale},
                    .fields = {m, k, batch, x_dtype, group_sizes, experts, smoothed, swiglu_mode, swiglu_limit,
                               glu_alpha, glu_bias},
                    .profiler_types = {profiler_type},
                    .accuracy_classes = {accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<SwigluPlan>(platform.soc, call, validate(call, platform.soc),
                                            quantizer::TileChoices(*this, overrides));
    }

    std::vector<std::string_view> tiling_fields() const override {
        return {quantizer::used_cores, quantizer::rows_per_pass};
    }

    Call call_from_fields(const Values& stated) const override {
        require_mode_of_options(stated);
        const Shape sizes = stated_sizes(stated);
        Values values = stated;
        if (!sizes.empty()) values.set_default(m, std::reduce(sizes.begin(), sizes.end()));
        if (!sizes.empty() || values.find(swiglu_mode) == 1) values.set_default(x_dtype, DType::int32);
        const quantizer::Activations input = quantizer::activations_of(values);
        Call call = with_outputs({{}, values}, input);
        const auto add_for_each_group = [&](const TensorSlot& slot, Elements columns) {
            const Shape shape = sizes.empty() ? Shape{columns} : Shape{std::ssize(sizes), columns};
            call.tensors.set(slot, TensorDescription{shape, DType::float32});
        };
        if (input.dtype == DType::int32) {
            add_for_each_group(weight_scale, input.columns());
            call.tensors.set(x_scale, TensorDescription{input.leading(), DType::float32});
        }
        if (values.is_on(smoothed)) add_for_each_group(smooth, input.columns() / 2);
        if (!sizes.empty()) {
            call.tensors.set(group_list, TensorDescription{{std::ssize(sizes)}, DType::int64});
            call.attributes.set(list_entries, sizes);
        }
        return call;
    }

    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Call call{{}, arguments};
        for (const auto& [name, tensor] : inputs) call.tensors.set(name, quantizer::given_description(inputs, {name}));
        if (const Tensor& list = inputs[group_list]; list.dtype == DType::int64)
            call.attributes.set(list_entries, list.integers());
        return with_outputs(std::move(call), quantizer::activations_of(inputs));
    }

    void complete_inputs(Values& fields, Tensors& inputs) const override {
        require_mode_of_options(fields);
        if (inputs.contains(group_list)) return;
        const Shape sizes = stated_sizes(quantizer::with_sizes_of_x(fields, inputs));
        if (!sizes.empty()) inputs.set(group_list, group_list_tensor(sizes, {std::ssize(sizes)}));
    }

    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override {
        return quantizer::counts_same_rows(field, stated, found);
    }

    void add_raw(const Values& stated, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        Values values = quantizer::with_sizes_of_x(stated, inputs).set(smoothed, true);
        if (raw.contains(weight_scale) || inputs[weight_scale]) values.set_default(x_dtype, DType::int32);
        if (const Tensor& list = raw.contains(group_list) ? raw[group_list].bytes : inputs[group_list])
            values.set_default(experts, std::ssize(list.bytes) / size_of(DType::int64));
        Operator::add_raw(values, raw, inputs);
    }

    /// A compiled graph leaves absent inputs out, so those after the two scales are told apart by their shapes.
    Values fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const override {
        const quantizer::Activations input = quantizer::activations_of(launch);
        require_modelled(quantizer::quantized_dtype_of(launch) == DType::int8, "its y is int4");
        Values values = input.fields();
        std::vector<ProfiledTensor> given(launch.inputs.begin() + 1, launch.inputs.end());
        std::erase_if(given, [](const ProfiledTensor& tensor) { return tensor.absent(); });
        const std::size_t scales = input.dtype == DType::int32 ? 2 : 0;
        if (given.size() > scales && given.back().shape.size() == 1 &&
            (given.back().dtype ? given.back().dtype == DType::int64 : given.back().shape[0] != input.columns() / 2)) {
            values.set(experts, given.back().shape[0]);
            given.pop_back();
        }
        if (given.size() == scales + 1 && given.back().shape.back() == input.columns() / 2) {
            values.set(smoothed, true);
        } else if (!given.empty() && given.size() != scales) {
            throw NotModelled("it has a bias or an offset, or lacks activationScale, which is not modelled");
        }
        for (const Field& field : recorded_fields) {
            if (const auto found = launch.attributes.find(std::string(field.name)); found != launch.attributes.end())
                values.set(field.name, field.parse(found->second));
        }
        return values;
    }

    std::string estimate_unrecorded(Values& values, const Soc& /*soc*/,
                                    std::optional<double> /*mac_us*/) const override {
        if (values.find(group_sizes)) return "";
        if (values.find(experts))
            return "DequantSwigluQuant's group sizes are not recorded, so its groups are taken to share all rows "
                   "evenly";
        if (values.find(swiglu_mode) || values.find(x_dtype) != DType::int32 || values.is_on(smoothed)) return "";
        const Elements columns = values.at(k);
        if (columns % batched_column_step != 0 || columns > max_clamped_columns) return "";
        values.set(swiglu_mode, 1);
        return "DequantSwigluQuant's mode is not recorded, so int32 without groups is taken to be in mode 1, as "
               "vllm-ascend's shared experts are";
    }
};

}  // namespace
}  // namespace dequant_swiglu

const Operator& dequant_swiglu_operator() { return instance_of<dequant_swiglu::DequantSwiglu>(); }

}  // namespace cubesim
