#include "kernels/quant_matmul/profiler_row.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "kernels/quant_matmul/dtype_rules.hpp"

namespace cubesim {
namespace {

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
        if (tensor.format != Format::nz || batch.size() < 2 || rows != fractal_rows || columns > block_bytes) return;
        row_step = rows;
        column_step = columns;
        rows *= take_last();
        columns *= take_last();
    }

    bool holds(Elements some_rows, Elements some_columns) const {
        return rows == round_up(some_rows, row_step) && columns == round_up(some_columns, column_step);
    }
};

bool is_shown_transposed(const ProfiledTensor& tensor, bool fits_plain, bool fits_transposed, bool usually) {
    if (!fits_plain && !fits_transposed) throw InputError("its shapes do not make a matrix product");
    return fits_plain == fits_transposed ? tensor.transposed.value_or(usually) : fits_transposed;
}

/// Absent inputs either leave an empty slot or are left out; then their types and lengths tell the rest apart.
ProfiledInput role_of_input(const std::vector<ProfiledTensor>& inputs, std::size_t index, const Problem& problem) {
    if (inputs.size() == input_count || std::ranges::any_of(inputs, &Shape::empty, &ProfiledTensor::shape))
        return static_cast<ProfiledInput>(index);
    const ProfiledTensor& input = inputs[index];
    if (input.dtype != DType::float32) return bias_input;
    if (problem.out_dtype == DType::int8) return offset_input;
    const bool is_last_vector = index + 1 == inputs.size() && input.shape.size() == 1;
    return is_last_vector && (input.shape.front() != problem.n || problem.m == problem.n) ? token_input : bias_input;
}

void read_optional_inputs(const std::vector<ProfiledTensor>& inputs, const ShownMatrix& out, Problem& problem) {
    for (std::size_t index = offset_input; index < inputs.size(); ++index) {
        const ProfiledTensor& input = inputs[index];
        if (input.absent()) continue;
        const ProfiledInput role = role_of_input(inputs, index, problem);
        if (role == token_input) {
            problem.per_token = true;
            if (out.holds(input.shape.front(), problem.n)) problem.m = input.shape.front();  // an NZ output is padded
        } else if (role == bias_input) {
            problem.bias_dtype = input.dtype;
            problem.batched_bias = input.shape.size() == 3;
        }
    }
}

}  // namespace

LaunchDescription launch_description(const Problem& problem) {
    const auto shown = [](const std::optional<TensorDescription>& tensor) -> ProfiledTensor {
        if (!tensor) return {};
        return {tensor->format == Format::nz ? nz_storage_shape(tensor->shape) : tensor->shape, tensor->dtype,
                tensor->format};
    };
    const MatmulCall call = call_for(problem);
    LaunchDescription launch{.type = std::string(quant_matmul_profiler_type),
                             .api = problem.x2_format == Format::nz ? "aclnnQuantMatmulWeightNz" : "aclnnQuantMatmulV5",
                             .inputs = {shown(call.x1), shown(call.x2), shown(call.x2_scale)},
                             .outputs = {shown(call.out)}};
    launch.inputs[x1_input].transposed = problem.transpose_x1;
    launch.inputs[x2_input].transposed = problem.transpose_x2;
    if (call.bias || call.x1_scale)
        launch.inputs.insert(launch.inputs.end(), {ProfiledTensor{}, shown(call.bias), shown(call.x1_scale)});
    return launch;
}

Problem problem_of(const LaunchDescription& launch, const Soc& soc) {
    const std::vector<ProfiledTensor>& inputs = launch.inputs;
    for (const ProfiledTensor& input : inputs) {
        if (!input.other_dtype.empty())
            throw InputError("a tensor is {}, and only the int8 modes are modelled", input.other_dtype);
    }
    if (inputs.size() <= scale_input || inputs.size() > input_count || launch.outputs.size() != 1 ||
        !launch.outputs.front().dtype)
        throw InputError("it lacks a scale or the output's type");
    if (inputs[x1_input].dtype != DType::int8 || inputs[x2_input].dtype != DType::int8)
        throw InputError("its inputs are not int8");
    const ShownMatrix x1(inputs[x1_input]);
    const ShownMatrix x2(inputs[x2_input]);
    const ShownMatrix out(launch.outputs.front());
    const ProfiledTensor& scale = inputs[scale_input];

    Problem problem{.m = out.rows,
                    .n = out.columns,
                    .x1_batch = x1.batch,
                    .x2_batch = x2.batch,
                    .x2_format = inputs[x2_input].format,
                    .per_channel = !scale.shape.empty() && scale.shape.front() > 1,
                    .out_dtype = *launch.outputs.front().dtype};
    problem.transpose_x1 =
        is_shown_transposed(inputs[x1_input], x1.holds(problem.m, x1.columns), x1.holds(x1.rows, problem.m), false);
    problem.k = problem.transpose_x1 ? x1.rows : x1.columns;
    problem.transpose_x2 = is_shown_transposed(inputs[x2_input], x2.holds(problem.k, problem.n),
                                               x2.holds(problem.n, problem.k), soc.is_310p());
    read_optional_inputs(inputs, out, problem);
    problem.x2_scale_dtype = passed_scale_dtype(scale.dtype, problem.out_dtype, problem.per_token);
    return problem;
}

}  // namespace cubesim
