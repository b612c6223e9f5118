#include "studies/run/operands.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/quant_matmul/dtype_rules.hpp"
#include "model/numbers/scale_word.hpp"
#include "studies/run/findings.hpp"

namespace cubesim {
namespace {

std::optional<TensorDescription> described(const Tensor& tensor) {
    if (!tensor) return std::nullopt;
    return TensorDescription{tensor.shape.empty() ? Shape{1} : tensor.shape, tensor.dtype};
}

/// As torch_npu does, by truncation. The offset goes into the words.
void pack_scale_words(MatmulOperands& operands) {
    if (operands.x2_offset && operands.x2_offset.dtype != DType::float32) {
        throw Refusal(Status::invalid_parameter, "rule R6",
                      fmt::format("x2Offset is {}: cast it to float32", name_of(operands.x2_offset.dtype)));
    }
    const std::vector<std::uint64_t> words =
        pack_scales(Packer::truncate, operands.x2_scale.floats(), operands.x2_offset.floats());
    const Shape shape =
        std::ssize(words) == operands.x2_scale.size() ? operands.x2_scale.shape : Shape{std::ssize(words)};
    operands.unpacked_scale = std::exchange(operands.x2_scale, Tensor::allocate(shape, DType::uint64));
    std::ranges::copy(std::as_bytes(std::span(words)), operands.x2_scale.bytes.begin());
    operands.x2_offset = {};
}

MatmulCall call_with(const MatmulOperands& operands, const Request& request) {
    const Shape& x1 = operands.x1.shape;
    const Shape& x2 = operands.x2.shape;
    Problem outline{.transpose_x1 = request.transpose_x1,
                    .transpose_x2 = request.transpose_x2,
                    .x2_format = request.x2_format,
                    .out_dtype = request.out_dtype.value_or(DType::float16)};
    if (x1.size() >= 2)
        std::tie(outline.m, outline.x1_batch) =
            std::pair{x1.end()[request.transpose_x1 ? -1 : -2], Shape(x1.begin(), x1.end() - 2)};
    if (x2.size() >= 2)
        std::tie(outline.n, outline.x2_batch) =
            std::pair{x2.end()[request.transpose_x2 ? -2 : -1], Shape(x2.begin(), x2.end() - 2)};
    MatmulCall call = call_for(outline);
    call.x1 = {x1, operands.x1.dtype};
    call.x2 = {.shape = x2, .dtype = operands.x2.dtype, .format = request.x2_format, .storage_shape = x2};
    if (request.x2_format == Format::nz && x2.size() >= 2) call.x2->storage_shape = nz_storage_shape(x2);
    call.x2_scale = described(operands.x2_scale);
    call.x1_scale = described(operands.x1_scale);
    call.x2_offset = described(operands.x2_offset);
    call.bias = described(operands.bias);
    return call;
}

void require_agreement(const Request& request, const Problem& problem, const MatmulOperands& operands) {
    const auto require = [](bool agrees, std::string_view option, const auto& found) {
        if (!agrees) throw InputError("--{} disagrees with the tensors, where it is {}", option, found);
    };
    require(request.m.value_or(problem.m) == problem.m, "m", problem.m);
    require(request.k.value_or(problem.k) == problem.k, "k", problem.k);
    require(request.n.value_or(problem.n) == problem.n, "n", problem.n);
    require(element_count(request.batch.value_or(problem.x1_batch)) == element_count(problem.x1_batch), "batch",
            shape_text(problem.x1_batch));
    require(element_count(request.x2_batch.value_or(problem.x2_batch)) == element_count(problem.x2_batch), "x2-batch",
            shape_text(problem.x2_batch));
    const DType scale = passed_scale_dtype(request.x2_scale_dtype.value_or(problem.x2_scale_dtype), problem.out_dtype,
                                           problem.per_token);
    require(scale == problem.x2_scale_dtype || (holds_scale_words(scale) && holds_scale_words(problem.x2_scale_dtype)),
            "x2-scale-dtype", name_of(problem.x2_scale_dtype));
    require(!request.bias_dtype || request.bias_dtype == problem.bias_dtype, "bias-dtype",
            problem.bias_dtype ? name_of(*problem.bias_dtype) : "absent: give --bias");
    require(!request.per_token || problem.per_token, "per-token", "absent: give --x1-scale");
    require(!request.per_tensor || !problem.per_channel, "per-tensor", "a scale per channel");
    require(!operands.x2_nz || problem.x2_format == Format::nz, "x2-format", "nz");
    if (operands.x2_nz && operands.x2_nz.size() != problem.x2_shape().bytes(Format::nz)) {
        throw InputError("the blocked weight has {} bytes, but NZ {} takes {}", operands.x2_nz.size(),
                         shape_text(nz_storage_shape(operands.x2.shape)), problem.x2_shape().bytes(Format::nz));
    }
}

}  // namespace

Tensor LoadedJob::compute(const ValueOptions& options) const {
    const Problem& problem = job.problem;
    Tensor out = Tensor::allocate(problem.out_dimensions(), problem.out_dtype);
    compute_values(job,
                   {operands.x1.bytes.data(), stored_x2().bytes.data(), operands.x2_scale.bytes.data(),
                    operands.x1_scale.bytes.data(), operands.bias.bytes.data(), out.bytes.data()},
                   options);
    return out;
}

LoadedJob load_job(const Request& request, MatmulOperands operands) {
    const DType given = operands.x2_scale.dtype;
    if (passed_scale_dtype(given, request.out_dtype.value_or(DType::float16), bool{operands.x1_scale}) != given)
        pack_scale_words(operands);
    Job job = make_job(platform_of(request), call_with(operands, request), request.tile);
    require_agreement(request, job.problem, operands);
    if (holds_scale_words(operands.x2_scale.dtype))
        std::ranges::move(scale_word_warnings(operands.x2_scale, job.problem.out_dtype),
                          std::back_inserter(job.warnings));
    if (job.problem.x2_format == Format::nz && !operands.x2_nz) {
        operands.x2_nz = Tensor::allocate(nz_storage_shape(operands.x2.shape), DType::int8);
        nd_to_nz(job.problem.x2_shape(), operands.x2.bytes, operands.x2_nz.bytes);
    }
    return {std::move(job), std::move(operands)};
}

MatmulOperands random_operands(const Problem& problem, std::uint64_t seed) {
    const Bytes blocked = problem.x2_format == Format::nz ? problem.x2_shape().bytes(Format::nz) : 0;
    require_host_memory(problem.x1_shape().bytes(Format::nd) + problem.x2_shape().bytes(Format::nd) + blocked +
                        problem.out_shape().bytes(Format::nd));
    std::mt19937_64 random(seed);
    const auto between = [&](float lowest, float highest) {
        return lowest + (highest - lowest) * std::ldexp(static_cast<float>(random() >> 40), -24);
    };
    const auto make = [&](const std::optional<TensorDescription>& description, float lowest, float highest) {
        if (!description) return Tensor{};
        Tensor tensor = Tensor::allocate(description->shape, *description->dtype);
        for (Elements i = 0; i < tensor.size() && tensor.dtype != DType::int8; ++i) {
            const float value = between(lowest, highest);
            const bool words = holds_scale_words(tensor.dtype);
            store_bits(tensor.dtype, tensor.bytes.data(), i,
                       words                    ? pack_scale(Packer::truncate, value).bits
                       : is_float(tensor.dtype) ? float_bits(tensor.dtype, value)
                                                : static_cast<std::int64_t>(value));
        }
        for (Elements i = 0; i < tensor.size() && tensor.dtype == DType::int8; i += 8) {
            const std::uint64_t bytes = random();
            std::memcpy(&tensor.bytes[i], &bytes, std::min<Elements>(8, tensor.size() - i));
        }
        return tensor;
    };
    // The standard deviation of a sum of k products of uniform bytes.
    const float typical_sum = 5461 * std::sqrt(static_cast<float>(problem.k));
    const float typical_output = 25;
    const float bias = problem.int32_bias() ? typical_sum : typical_output;
    const MatmulCall call = call_for(problem);
    return {.x1 = make(call.x1, 0, 0),
            .x2 = make(call.x2, 0, 0),
            .x2_scale = make(call.x2_scale, typical_output / typical_sum / 2, typical_output / typical_sum),
            .x1_scale = make(call.x1_scale, 0.5, 1.5),
            .bias = make(call.bias, -bias, bias)};
}

Tensor as_output_of(const Problem& problem, const Tensor& dump) {
    const Shape shape = problem.out_dimensions();
    if (dump.dtype != problem.out_dtype) {
        throw InputError(
            "it holds {}, but the output is {}: check --out-dtype, and save the dump in the type that the device wrote",
            name_of(dump.dtype), name_of(problem.out_dtype));
    }
    if (dump.size() != element_count(shape) || (dump.shape.size() > 1 && dump.shape.back() != problem.n)) {
        throw InputError("it has shape {}, but the output is {}", shape_text(dump.shape), shape_text(shape));
    }
    return {shape, problem.out_dtype, dump.bytes, dump.owner};
}

}  // namespace cubesim
