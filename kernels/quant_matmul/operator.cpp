#include "kernels/quant_matmul/operator.hpp"

#include "kernels/quant_matmul/dtype_rules.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/profiler_row.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

constexpr std::array<std::pair<TensorSlot, std::optional<TensorDescription> MatmulCall::*>, 10> matmul_arguments{{
    {qm::x1, &MatmulCall::x1},
    {qm::x2, &MatmulCall::x2},
    {qm::x2_scale, &MatmulCall::x2_scale},
    {qm::x1_scale, &MatmulCall::x1_scale},
    {qm::x2_offset, &MatmulCall::x2_offset},
    {qm::bias, &MatmulCall::bias},
    {qm::y_scale, &MatmulCall::y_scale},
    {qm::x1_offset, &MatmulCall::x1_offset},
    {qm::y_offset, &MatmulCall::y_offset},
    {qm::out, &MatmulCall::out},
}};

constexpr std::array<std::pair<std::string_view, Api>, 4> matmul_apis{
    {{"weight_nz", Api::weight_nz}, {"v3", Api::v3}, {"v4", Api::v4}, {"v5", Api::v5}}};

class QuantMatmul final : public Operator {
public:
    QuantMatmul()
        : Operator(
              {"quant_matmul",
               {qm::x1, qm::x2, qm::x2_nz, qm::x2_scale, qm::x1_scale, qm::x2_offset, qm::bias, qm::y_scale,
                qm::x1_offset, qm::y_offset, qm::out},
               {qm::m, qm::k, qm::n, qm::batch, qm::x2_batch, qm::transpose_x1, qm::transpose_x2, qm::x2_format,
                qm::out_dtype, qm::x2_scale_dtype, qm::bias_dtype, qm::per_token, qm::per_tensor, qm::batched_bias},
               {quant_matmul_profiler_type}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<MatmulPlan>(plan_matmul(platform, matmul_call_of(call), overrides));
    }
    Call call_for(const Values& values) const override { return call_of(cubesim::call_for(problem_of(values))); }
    Call call_with(Values& values, Tensors& inputs) const override { return call_of(matmul_call_with(values, inputs)); }
    void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        add_raw_matmul_inputs(values, raw, inputs);
    }
    Values values_of(const LaunchDescription& launch, const Soc& soc) const override {
        return profiled_matmul_values(launch, soc);
    }
    void complete_measured(Values& values, const Soc& soc) const override { complete_measured_matmul(values, soc); }
    std::vector<std::string_view> tiling_fields() const override {
        std::vector<std::string_view> names{"kernel"};
        for (const TilingField& field : cubesim::tiling_fields()) names.push_back(field.name);
        return names;
    }
};

}  // namespace

const Operator& quant_matmul_operator() { return the_one<QuantMatmul>(); }

Problem problem_of(const Values& values) {
    const DType out = values.find(qm::out_dtype).value_or(DType::float16);
    return {.m = values.at(qm::m),
            .k = values.at(qm::k),
            .n = values.at(qm::n),
            .x1_batch = values.find(qm::batch).value_or(Shape{}),
            .x2_batch = values.find(qm::x2_batch).value_or(Shape{}),
            .transpose_x1 = values.is_on(qm::transpose_x1),
            .transpose_x2 = values.is_on(qm::transpose_x2),
            .x2_format = values.find(qm::x2_format).value_or(Format::nz),
            .x2_scale_dtype = passed_scale_dtype(values.find(qm::x2_scale_dtype), out, values.is_on(qm::per_token)),
            .per_channel = !values.is_on(qm::per_tensor),
            .per_token = values.is_on(qm::per_token),
            .bias_dtype = values.find(qm::bias_dtype),
            .batched_bias = values.is_on(qm::batched_bias),
            .out_dtype = out};
}

Values fields_of(const Problem& problem) {
    Values values;
    values.set(qm::m, problem.m).set(qm::k, problem.k).set(qm::n, problem.n);
    values.set(qm::batch, problem.x1_batch).set(qm::x2_batch, problem.x2_batch);
    values.set(qm::transpose_x1, problem.transpose_x1).set(qm::transpose_x2, problem.transpose_x2);
    values.set(qm::x2_format, problem.x2_format).set(qm::out_dtype, problem.out_dtype);
    values.set(qm::x2_scale_dtype, problem.x2_scale_dtype).set(qm::bias_dtype, problem.bias_dtype);
    values.set(qm::per_token, problem.per_token).set(qm::per_tensor, !problem.per_channel);
    values.set(qm::batched_bias, problem.batched_bias);
    return values;
}

MatmulCall matmul_call_of(const Call& call) {
    MatmulCall typed{.transpose_x1 = call.attributes.is_on(qm::transpose_x1),
                     .transpose_x2 = call.attributes.is_on(qm::transpose_x2),
                     .group_size = call.attributes.find(qm::group_size).value_or(0)};
    for (const auto& [name, api] : matmul_apis) {
        if (call.attributes.find(qm::api) == name) typed.api = api;
    }
    for (const auto& [slot, member] : matmul_arguments) typed.*member = call.tensors[slot];
    return typed;
}

Call call_of(const MatmulCall& call) {
    Call general;
    for (const auto& [name, api] : matmul_apis) {
        if (api == call.api) general.attributes.set(qm::api, std::string(name));
    }
    general.attributes.set(qm::transpose_x1, call.transpose_x1).set(qm::transpose_x2, call.transpose_x2);
    general.attributes.set(qm::group_size, call.group_size);
    for (const auto& [slot, member] : matmul_arguments) {
        if (call.*member) general.tensors.set(slot, call.*member);
    }
    return general;
}

}  // namespace cubesim
