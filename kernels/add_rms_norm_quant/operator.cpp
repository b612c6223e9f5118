#include "kernels/add_rms_norm_quant/operator.hpp"

#include <algorithm>
#include <array>

#include "kernels/add_rms_norm_quant/norm_plan.hpp"

namespace cubesim {
namespace add_rms_norm_quant {
namespace {

Call call_on(const quantizer::Activations& input, const Values& attributes) {
    const TensorDescription floats{input.shape, input.dtype};
    const TensorDescription bytes{input.shape, DType::int8};
    return {{{x, floats}, {out, bytes}, {second_out, bytes}, {out_sum, floats}}, attributes};
}

class AddRmsNormQuant final : public Operator {
public:
    AddRmsNormQuant()
        : Operator({.name = "add_rms_norm_quant",
                    .slots = {x, residual, gamma, scale, second_scale, offset, second_offset, beta, out, second_out,
                              out_sum, out_norm},
                    .fields = {m, k, batch, x_dtype, has_beta, epsilon},
                    .profiler_types = {profiler_type},
                    .accuracy_classes = {accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<NormPlan>(platform.soc, call, validate(call, platform.soc),
                                          quantizer::TileChoices(*this, overrides));
    }

    std::vector<std::string_view> tiling_fields() const override { return {quantizer::used_cores}; }

    /// In bfloat16 this is vllm-ascend's call. In float16 the API takes only integers as zero points.
    Call call_from_fields(const Values& values) const override {
        const quantizer::Activations input = quantizer::activations_of(values);
        const TensorDescription vector{{input.columns()}, input.dtype};
        Call call = call_on(input, values);
        call.tensors.set(residual, TensorDescription{input.shape, input.dtype});
        for (const TensorSlot& slot : {gamma, scale, offset}) call.tensors.set(slot, vector);
        if (input.dtype == DType::float16) call.tensors.set(offset, TensorDescription{vector.shape, DType::int32});
        if (values.is_on(has_beta)) call.tensors.set(beta, vector);
        return call;
    }

    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Call call = call_on(quantizer::activations_of(inputs), arguments);
        for (const TensorSlot& slot : {residual, gamma, scale, second_scale, offset, second_offset, beta})
            call.tensors.set(slot, quantizer::given_description(inputs, slot));
        return call;
    }

    void complete_inputs(Values& /*fields*/, Tensors& inputs) const override {
        const auto is_given = [&](const TensorSlot& slot) { return inputs.contains(slot); };
        if (!std::ranges::all_of(std::array{x, residual, gamma, scale, offset}, is_given))
            throw InputError("values need --x, --residual, --gamma, --scale and --offset");
    }

    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override {
        return quantizer::counts_same_rows(field, stated, found);
    }

    void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        Operator::add_raw(quantizer::with_sizes_of_x(values, inputs).set(has_beta, true), raw, inputs);
    }

    /// A compiled graph leaves absent inputs out, so a fourth vector is taken to be beta.
    Values fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const override {
        constexpr Count inputs_with_beta = 6;
        constexpr std::size_t place_of_second_scale = 4;
        const Count given = std::ranges::count(launch.inputs, false, &ProfiledTensor::absent);
        const bool lists_absent_inputs = given < std::ssize(launch.inputs);
        if (given > inputs_with_beta || (lists_absent_inputs && launch.inputs.size() > place_of_second_scale &&
                                         !launch.inputs[place_of_second_scale].absent()))
            throw NotModelled("it has a second output, which is not modelled");
        Values values = quantizer::activations_of(launch).fields();
        if (given > 1) values.set(has_beta, given == inputs_with_beta);
        return values;
    }
};

}  // namespace
}  // namespace add_rms_norm_quant

const Operator& add_rms_norm_quant_operator() { return instance_of<add_rms_norm_quant::AddRmsNormQuant>(); }

}  // namespace cubesim
