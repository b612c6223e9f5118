#include "kernels/quant_matmul/operator.hpp"

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"

namespace cubesim {

namespace qm = quant_matmul;

QuantMatmul::QuantMatmul()
    : Operator(
          {"quant_matmul",
           {qm::x1, qm::x2, qm::x2_nz, qm::x2_scale, qm::x1_scale, qm::x2_offset, qm::bias, qm::y_scale, qm::x1_offset,
            qm::y_offset, qm::out},
           {qm::m, qm::k, qm::n, qm::batch, qm::x2_batch, qm::transpose_x1, qm::transpose_x2, qm::x2_format,
            qm::out_dtype, qm::x2_scale_dtype, qm::bias_dtype, qm::per_token, qm::per_tensor, qm::batched_bias,
            qm::x1_dtype, qm::x2_dtype},
           {quant_matmul_profiler_type},
           {qm::bank, qm::allow_cann9, qm::no_k_stagger},
           {qm::small_m_accuracy, qm::medium_m_accuracy, qm::large_m_accuracy, qm::nd_accuracy, qm::a4w4_accuracy}}) {}

/// The user's banks come before those of an installed CANN.
void QuantMatmul::load_files(Platform& platform) const {
    const auto banks = std::make_shared<Bank>();
    for (const std::string& file : platform.options.find(qm::bank).value_or(FileNames{})) banks->add_file(file);
    banks->add_installed(platform.soc);
    use_bank(platform, banks);
}

SharedPlan QuantMatmul::plan(const Platform& platform, const Call& call, const Overrides& overrides) const {
    return std::make_shared<MatmulPlan>(plan_matmul(platform, call, overrides));
}

/// A Problem has one type for both operands, so two that differ are put back for validation to name.
Call QuantMatmul::call_from_fields(const Values& values) const {
    Call call = call_from_problem(problem_of(values));
    for (const auto& [slot, field] : {std::pair{qm::x1, qm::x1_dtype}, {qm::x2, qm::x2_dtype}}) {
        TensorDescription operand = *call.tensors[slot];
        operand.dtype = values.find(field).value_or(DType::int8);
        if (operand.dtype == DType::int32)
            throw InputError("--{} is int4 even where int32 holds eight such values", option_name(field.name));
        call.tensors.set(slot, operand);
    }
    return call;
}

std::vector<std::string_view> QuantMatmul::tiling_fields() const {
    std::vector<std::string_view> names{"kernel"};
    for (const TilingField& field : cubesim::tiling_fields()) names.push_back(field.name);
    return names;
}
const Operator& quant_matmul_operator() { return instance_of<QuantMatmul>(); }

Problem problem_of(const Values& values) {
    const DType out = values.find(qm::out_dtype).value_or(DType::float16);
    const bool is_int4 = values.find(qm::x1_dtype) == DType::int4 && values.find(qm::x2_dtype) == DType::int4;
    std::optional<DType> scale = values.find(qm::x2_scale_dtype);
    if (is_int4 && !scale) scale = DType::float32;  // as frameworks pass it
    return {.m = values.at(qm::m),
            .k = values.at(qm::k),
            .n = values.at(qm::n),
            .x1_batch = values.find(qm::batch).value_or(Shape{}),
            .x2_batch = values.find(qm::x2_batch).value_or(Shape{}),
            .transpose_x1 = values.is_on(qm::transpose_x1),
            .transpose_x2 = values.is_on(qm::transpose_x2),
            .x2_format = values.find(qm::x2_format).value_or(Format::nz),
            .x2_scale_dtype = passed_scale_dtype(scale, out, values.is_on(qm::per_token)),
            .per_channel = !values.is_on(qm::per_tensor),
            .per_token = values.is_on(qm::per_token),
            .bias_dtype = values.find(qm::bias_dtype),
            .batched_bias = values.is_on(qm::batched_bias),
            .out_dtype = out,
            .operands = is_int4 ? DType::int4 : DType::int8};
}

Values fields_from_problem(const Problem& problem) {
    Values values;
    values.set(qm::m, problem.m).set(qm::k, problem.k).set(qm::n, problem.n);
    values.set(qm::batch, problem.x1_batch).set(qm::x2_batch, problem.x2_batch);
    values.set(qm::transpose_x1, problem.transpose_x1).set(qm::transpose_x2, problem.transpose_x2);
    values.set(qm::x2_format, problem.x2_format).set(qm::out_dtype, problem.out_dtype);
    values.set(qm::x2_scale_dtype, problem.x2_scale_dtype).set(qm::bias_dtype, problem.bias_dtype);
    values.set(qm::per_token, problem.per_token).set(qm::per_tensor, !problem.per_channel);
    values.set(qm::batched_bias, problem.batched_bias);
    if (problem.is_int4()) values.set(qm::x1_dtype, problem.operands).set(qm::x2_dtype, problem.operands);
    return values;
}

Call call_from_problem(const Problem& problem) {
    const bool nz = problem.x2_format == Format::nz;
    Call call;
    call.attributes.set(qm::api, nz ? "weight_nz" : "v5");
    call.attributes.set(qm::transpose_x1, problem.transpose_x1).set(qm::transpose_x2, problem.transpose_x2);
    const auto add = [&](const TensorSlot& slot, const TensorDescription& tensor) { call.tensors.set(slot, tensor); };
    add(qm::x1, {matrix_shape(problem.x1_batch, problem.m, problem.k, problem.transpose_x1), problem.operands,
                 problem.x1_format});
    const Shape x2 = matrix_shape(problem.x2_batch, problem.k, problem.n, problem.transpose_x2);
    add(qm::x2, {x2, problem.operands, problem.x2_format, {}, nz ? nz_storage_shape(x2, problem.operands) : x2});
    add(qm::x2_scale, {{problem.per_channel ? problem.n : 1}, problem.x2_scale_dtype});
    if (problem.per_token) add(qm::x1_scale, {{problem.m}, DType::float32});
    const Shape bias = problem.batched_bias ? matrix_shape(problem.out_batch(), 1, problem.n) : Shape{problem.n};
    if (problem.bias_dtype) add(qm::bias, {bias, problem.bias_dtype});
    add(qm::out, {problem.out_dimensions(), problem.out_dtype});
    return call;
}

}  // namespace cubesim
