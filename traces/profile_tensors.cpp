#include "traces/profile_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "kernels/quant_matmul/dtype_rules.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 7> profiler_dtypes{{
    {DType::int8, "INT8"},
    {DType::int32, "INT32"},
    {DType::int64, "INT64"},
    {DType::uint64, "UINT64"},
    {DType::float16, "FLOAT16"},
    {DType::bfloat16, "DT_BF16"},
    {DType::float32, "FLOAT"},
}};

/// The operator's inputs, of which the last three are optional.
enum InputSlot : std::uint8_t { x1_slot, x2_slot, scale_slot, offset_slot, bias_slot, token_slot, slot_count };

std::optional<DType> profiler_dtype(std::string_view name) {
    const auto bare = [](std::string_view text) {
        return lower_case(text.substr(lower_case(text).starts_with("dt_") ? 3 : 0));
    };
    if (name.empty() || bare(name) == "undefined") return std::nullopt;
    for (const auto& [dtype, known] : profiler_dtypes) {
        if (bare(known) == bare(name) || name_of(dtype) == bare(name)) return dtype;
    }
    throw InputError("a tensor is {:.40}, and only the int8 modes are modelled", name);
}

std::vector<TensorDescription> tensors_in(const CsvRow& row, std::size_t first_column) {
    std::string shapes(row[tensor_columns[first_column]]);
    std::erase(shapes, '"');
    if (trimmed(shapes).empty())
        throw InputError(
            "no shapes were recorded: profile at level 1 (ProfilerLevel.Level1, or msprof --task-time=l1)");
    const auto dtypes = split(row[tensor_columns[first_column + 1]], ';');
    const auto formats = split(row[tensor_columns[first_column + 2]], ';');
    std::vector<TensorDescription> tensors;
    for (const std::string_view shape : split(shapes, ';')) {
        const std::size_t index = tensors.size();
        const bool nz = index < formats.size() && lower_case(formats[index]).ends_with("nz");
        tensors.push_back({parse_shape(shape, "a dimension"),
                           index < dtypes.size() ? profiler_dtype(dtypes[index]) : std::nullopt,
                           nz ? Format::nz : Format::nd});
    }
    return tensors;
}

/// A tensor's matrix as the profiler shows it, which for NZ is padded.
struct ShownMatrix {
    Shape batch;
    Elements rows = 0;
    Elements columns = 0;
    Elements row_step = 1;
    Elements column_step = 1;

    explicit ShownMatrix(const TensorDescription& tensor) {
        const Shape& shape = tensor.shape;
        const bool blocked = tensor.format == Format::nz && shape.size() >= 4 && shape.end()[-2] == fractal_rows &&
                             shape.back() <= block_bytes;
        if (shape.size() < 2 || std::ranges::count(shape, 0) > 0)
            throw InputError("a matrix has shape {}", shape_text(shape));
        batch.assign(shape.begin(), shape.end() - (blocked ? 4 : 2));
        if (blocked) std::tie(row_step, column_step) = std::pair{fractal_rows, shape.back()};
        rows = blocked ? shape.end()[-3] * row_step : shape.end()[-2];
        columns = blocked ? shape.end()[-4] * column_step : shape.back();
    }

    bool holds(Elements some_rows, Elements some_columns) const {
        return rows == round_up(some_rows, row_step) && columns == round_up(some_columns, column_step);
    }
};

/// Absent inputs either leave an empty slot or are left out; then their types and lengths tell the rest apart.
void read_optional_inputs(const std::vector<TensorDescription>& inputs, Problem& problem) {
    const bool by_position =
        inputs.size() >= slot_count || std::ranges::any_of(inputs, &Shape::empty, &TensorDescription::shape);
    for (std::size_t index = offset_slot; index < inputs.size(); ++index) {
        const TensorDescription& input = inputs[index];
        if (input.shape.empty() || std::ranges::count(input.shape, 0) > 0) continue;
        const bool is_float32 = input.dtype == DType::float32;
        const bool like_offset = is_float32 && problem.out_dtype == DType::int8;
        const bool like_tokens = is_float32 && index + 1 == inputs.size() && input.shape.size() == 1 &&
                                 (input.shape.front() != problem.n || problem.m == problem.n);
        const InputSlot slot = by_position && index < slot_count ? static_cast<InputSlot>(index)
                               : like_offset                     ? offset_slot
                               : like_tokens                     ? token_slot
                                                                 : bias_slot;
        if (slot == token_slot) problem.per_token = true;
        if (slot == bias_slot)
            std::tie(problem.bias_dtype, problem.batched_bias) = std::pair{input.dtype, input.shape.size() == 3};
    }
}

bool is_transposed(const CsvRow& row, std::string_view column, bool fits_plain, bool fits_transposed, bool usually) {
    if (!fits_plain && !fits_transposed) throw InputError("its shapes do not make a matrix product");
    if (fits_plain != fits_transposed) return fits_transposed;
    return row[column].empty() ? usually : parse_flag(row[column], column);
}

}  // namespace

std::vector<std::string> tensor_cells(const Problem& problem) {
    const MatmulCall call = call_for(problem);
    std::vector<std::string> cells;
    using Tensors = std::vector<std::optional<TensorDescription>>;
    Tensors inputs{call.x1, call.x2, call.x2_scale};
    if (call.bias || call.x1_scale) inputs.insert(inputs.end(), {std::nullopt, call.bias, call.x1_scale});
    for (const Tensors& tensors : {inputs, Tensors{call.out}}) {
        std::vector<std::string> shapes;
        std::vector<std::string_view> dtypes;
        std::vector<std::string_view> formats;
        for (const std::optional<TensorDescription>& tensor : tensors) {
            const bool nz = tensor && tensor->format == Format::nz;
            shapes.push_back(
                tensor ? fmt::to_string(fmt::join(nz ? nz_storage_shape(tensor->shape) : tensor->shape, ",")) : "");
            dtypes.push_back(tensor ? profiler_dtypes.at(static_cast<std::size_t>(*tensor->dtype)).second
                                    : "DT_UNDEFINED");
            formats.emplace_back(nz ? "FRACTAL_NZ" : "ND");
        }
        cells.insert(cells.end(), {fmt::format("\"{}\"", fmt::join(shapes, ";")),
                                   fmt::to_string(fmt::join(dtypes, ";")), fmt::to_string(fmt::join(formats, ";"))});
    }
    return cells;
}

Problem problem_from_tensor_cells(const CsvRow& row, bool usually_transposed) {
    const std::vector<TensorDescription> inputs = tensors_in(row, 0);
    const TensorDescription output = tensors_in(row, 3).front();
    if (inputs.size() <= scale_slot || !output.dtype) throw InputError("it lacks a scale or the output's type");
    if (inputs[x1_slot].dtype != DType::int8 || inputs[x2_slot].dtype != DType::int8)
        throw InputError("its inputs are not int8");
    const ShownMatrix x1(inputs[x1_slot]);
    const ShownMatrix x2(inputs[x2_slot]);
    const ShownMatrix out(output);
    const Shape& scale = inputs[scale_slot].shape;

    Problem problem{.m = out.rows,
                    .n = out.columns,
                    .x1_batch = x1.batch,
                    .x2_batch = x2.batch,
                    .x2_format = inputs[x2_slot].format,
                    .per_channel = !scale.empty() && scale.front() > 1,
                    .out_dtype = *output.dtype};
    problem.transpose_x1 =
        is_transposed(row, "transpose_x1", x1.holds(problem.m, x1.columns), x1.holds(x1.rows, problem.m), false);
    problem.k = problem.transpose_x1 ? x1.rows : x1.columns;
    problem.transpose_x2 = is_transposed(row, "transpose_x2", x2.holds(problem.k, problem.n),
                                         x2.holds(problem.n, problem.k), usually_transposed);
    read_optional_inputs(inputs, problem);
    problem.x2_scale_dtype = passed_scale_dtype(inputs[scale_slot].dtype, problem.out_dtype, problem.per_token);
    return problem;
}

}  // namespace cubesim
