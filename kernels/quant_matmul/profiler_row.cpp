// The quantized matmul as a profile's row describes it.
#include <algorithm>

#include "base/error.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/quant_matmul/validation.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

/// The kernel's inputs in the profiler's order, of which the last three are optional.
enum ProfiledInput : std::uint8_t {
    x1_input,
    x2_input,
    scale_input,
    offset_input,
    bias_input,
    token_input,
    input_count
};

/// A tensor's matrix as the profiler shows it, which for NZ is padded.
struct ShownMatrix {
    Shape batch;
    Elements rows = 0;
    Elements columns = 0;
    Elements row_step = 1;
    Elements column_step = 1;

    explicit ShownMatrix(const ProfiledTensor& tensor) : batch(tensor.shape) {
        if (batch.size() < 2 || tensor.absent()) throw InputError("a matrix has shape {}", shape_text(batch));
        const auto take_last = [this] {
            const Elements last = batch.back();
            batch.pop_back();
            return last;
        };
        columns = take_last();
        rows = take_last();
        // An NZ tensor's stored shape ends in (strips, fractals in a strip, 16, elements in a block).
        if (tensor.format != Format::nz || batch.size() < 2 || rows != fractal_rows ||
            columns > fractal_depth(tensor.dtype == DType::int4 ? DType::int4 : DType::int8))
            return;
        row_step = rows;
        column_step = columns;
        rows *= take_last();
        columns *= take_last();
    }

    bool has_rows(Elements count) const { return rows == round_up(count, row_step); }
    bool has_columns(Elements count) const { return columns == round_up(count, column_step); }
    bool holds(Elements some_rows, Elements some_columns) const {
        return has_rows(some_rows) && has_columns(some_columns);
    }
};

bool is_shown_transposed(const ProfiledTensor& tensor, bool fits_plain, bool fits_transposed, bool usually) {
    if (!fits_plain && !fits_transposed) throw InputError("its shapes do not make a matrix product");
    return fits_plain == fits_transposed ? tensor.transposed.value_or(usually) : fits_transposed;
}

/// The sizes and the transposes. The output's shape, where a table has it, settles which side of x1 is m.
Problem shown_product(const LaunchDescription& launch, const Soc& soc) {
    const ProfiledTensor& first = launch.inputs[x1_input];
    const ProfiledTensor& second = launch.inputs[x2_input];
    const ShownMatrix x1(first);
    const ShownMatrix x2(second);
    std::optional<ShownMatrix> out;
    if (!launch.outputs.empty() && !launch.outputs.front().shape.empty()) out.emplace(launch.outputs.front());

    Problem problem{.x1_batch = x1.batch, .x2_batch = x2.batch, .x2_format = second.format};
    problem.transpose_x1 =
        is_shown_transposed(first, !out || x1.has_rows(out->rows), !out || x1.has_columns(out->rows), false);
    problem.k = problem.transpose_x1 ? x1.rows : x1.columns;
    const bool fits_plain = x2.has_rows(problem.k) && (!out || x2.has_columns(out->columns));
    const bool fits_transposed = x2.has_columns(problem.k) && (!out || x2.has_rows(out->columns));
    problem.transpose_x2 = is_shown_transposed(second, fits_plain, fits_transposed, soc.is_310p());
    problem.m = problem.transpose_x1 ? x1.columns : x1.rows;
    problem.n = problem.transpose_x2 ? x2.rows : x2.columns;
    if (out) {
        problem.m = out->rows;
        problem.n = out->columns;
    }
    return problem;
}

/// Absent inputs either leave an empty slot or are left out; then their types and lengths tell the rest apart.
ProfiledInput role_of_input(const std::vector<ProfiledTensor>& inputs, std::size_t index, const Problem& problem) {
    if (inputs.size() == input_count || std::ranges::any_of(inputs, &Shape::empty, &ProfiledTensor::shape))
        return static_cast<ProfiledInput>(index);
    const ProfiledTensor& input = inputs[index];
    if (input.dtype.value_or(DType::float32) != DType::float32) return bias_input;
    if (problem.out_dtype == DType::int8) return offset_input;
    const bool is_last_vector = index + 1 == inputs.size() && input.shape.size() == 1;
    return is_last_vector && (input.shape.front() != problem.n || problem.m == problem.n) ? token_input : bias_input;
}

/// The length of a scale, if `padded` is that with NZ's padding.
Elements without_padding(Elements padded, const ProfiledTensor& scale, DType operands) {
    const Elements length = scale.absent() ? 0 : scale.shape.front();
    return length > 1 && length <= padded && padded - length < fractal_depth(operands) ? length : padded;
}

void read_scales_and_bias(const std::vector<ProfiledTensor>& inputs, Problem& problem) {
    const ProfiledTensor& scale = inputs[scale_input];
    problem.per_channel = !scale.absent() && scale.shape.front() > 1;
    problem.n = without_padding(problem.n, scale, problem.operands);
    for (std::size_t index = offset_input; index < inputs.size(); ++index) {
        const ProfiledTensor& input = inputs[index];
        if (input.absent()) continue;
        const ProfiledInput role = role_of_input(inputs, index, problem);
        if (role == token_input) {
            problem.per_token = true;
            const Elements tokens = input.shape.front();
            if (inputs[x1_input].format == Format::nz && round_up(tokens, fractal_rows) == problem.m)
                problem.m = tokens;
        } else if (role == bias_input) {
            problem.bias_dtype = input.dtype.value_or(DType::int32);
            problem.batched_bias = input.shape.size() == 3;
        }
    }
}

}  // namespace

LaunchDescription MatmulPlan::launch_description() const {
    LaunchDescription launch{
        .type = std::string(quant_matmul_profiler_type),
        .api = problem.x2_format == Format::nz ? "aclnnQuantMatmulWeightNz" : "aclnnQuantMatmulV5",
        .inputs = {as_profiled(use_of(qm::x1)), as_profiled(use_of(qm::x2)), as_profiled(use_of(qm::x2_scale))},
        .outputs = {as_profiled(use_of(qm::out))}};
    launch.inputs[x1_input].transposed = problem.transpose_x1;
    launch.inputs[x2_input].transposed = problem.transpose_x2;
    if (problem.bias_dtype || problem.per_token)
        launch.inputs.insert(launch.inputs.end(),
                             {ProfiledTensor{}, as_profiled(use_of(qm::bias)), as_profiled(use_of(qm::x1_scale))});
    return launch;
}

Values QuantMatmul::fields_from_launch(const LaunchDescription& launch, const Soc& soc) const {
    const std::vector<ProfiledTensor>& inputs = launch.inputs;
    if (inputs.size() <= x2_input) throw InputError("it gives one shape, but a matmul has those of x1 and x2");
    if (inputs.size() > input_count || launch.outputs.size() > 1)
        throw NotModelled("it has more tensors than one {} takes", quant_matmul_profiler_type);
    const bool is_int4 = inputs[x1_input].dtype == DType::int4;
    for (const ProfiledInput matrix : {x1_input, x2_input}) {
        const DType dtype = inputs[matrix].dtype.value_or(DType::int8);
        if (dtype != (is_int4 ? DType::int4 : DType::int8))
            throw NotModelled("a matrix is {}, and only the int8 modes and A4W4 are modelled", name_of(dtype));
    }
    const ProfiledTensor out = launch.outputs.empty() ? ProfiledTensor{} : launch.outputs.front();
    const bool lists_scales = inputs.size() > scale_input;

    Problem problem = shown_product(launch, soc);
    if (is_int4) problem.operands = DType::int4;
    problem.out_dtype = out.dtype.value_or(problem.out_dtype);
    if (lists_scales) read_scales_and_bias(inputs, problem);
    Values values = fields_from_problem(problem);
    values.set(qm::x2_scale_dtype, lists_scales ? inputs[scale_input].dtype : std::nullopt);

    // What the row does not show is left to a table's other columns, and to the defaults.
    if (!out.dtype) values.erase(qm::out_dtype.name);
    if (!values.find(qm::x2_scale_dtype)) values.erase(qm::x2_scale_dtype.name);
    if (!lists_scales) {
        for (const std::string_view name :
             {qm::per_token.name, qm::per_tensor.name, qm::bias_dtype.name, qm::batched_bias.name})
            values.erase(name);
    }
    return values;
}

void QuantMatmul::complete_measured(Values& values, Values& options, const Soc& soc) const {
    for (const TypedField<Elements>& size : {qm::m, qm::k, qm::n}) {
        if (!values.find(size))
            throw InputError("the table gives no {0}: it needs a column {0}, with a value in each row", size.name);
    }
    // A table's batch is one of both operands, and a batch of 1 is none.
    if (!values.contains(qm::x2_batch.name)) {
        if (values.find(qm::batch) == Shape{1}) values.erase(qm::batch.name);
        values.set(qm::x2_batch, values.find(qm::batch));
    }
    options.set(qm::allow_cann9, true);  // a device has run the call
    values.set_default(qm::transpose_x2, soc.is_310p());
    if (values.is_on(qm::per_token) && !soc.is_310p()) values.set_default(qm::out_dtype, DType::bfloat16);
}

}  // namespace cubesim
