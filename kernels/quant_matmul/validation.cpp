#include "kernels/quant_matmul/validation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/limits.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

constexpr Elements longest_last_dimension = 65535;

/// cubesim's own limit on the batches that the API cannot fold into m, since each is a block of its own.
constexpr Count max_batches = 1 << 18;

/// A matrix operand as it lies in memory, once a transposed view has been undone.
struct StoredMatrix {
    Shape shape;
    bool transposed;
    bool from_view;

    Shape batch() const { return batch_of(shape); }
    Elements rows() const { return rows_of(shape); }
    Elements columns() const { return columns_of(shape); }
};

StoredMatrix stored_matrix(const TensorDescription& tensor, bool transposed, bool check_batch_strides) {
    StoredMatrix matrix{tensor.shape, transposed, is_transposed_view(tensor, check_batch_strides)};
    if (matrix.from_view) {
        matrix.shape = matrix_shape(matrix.batch(), matrix.columns(), matrix.rows());
        matrix.transposed = !transposed;
    }
    return matrix;
}

class Validator {
public:
    Validator(Call call, const Soc& soc, bool allow_cann9)
        : call_(std::move(call)), soc_(soc), allow_cann9_(allow_cann9) {}

    ValidCall run() {
        check_presence();
        check_ranks();
        check_dtypes(call_, soc_, allow_cann9_);
        const StoredMatrix x1 = stored_matrix(x1_, call_.attributes.is_on(qm::transpose_x1), true);
        const StoredMatrix x2 = stored_matrix(x2_, call_.attributes.is_on(qm::transpose_x2), !is_weight_nz_);
        describe_problem(x1, x2);
        if (problem_.is_int4()) check_a4w4();
        check_offset();
        check_last_dimension("x1", x1.columns());
        check_last_dimension("x2", x2.columns());
        check_scales();
        check_batches();
        check_bias_and_output();
        if (problem_.x2_format == Format::nz) check_nz_storage(x2);
        check_weight_layout();
        check_310p_per_token_weight();
        check_limits();
        return {problem_, warnings_, mistakes_};
    }

private:
    void check_presence() {
        for (const TensorSlot& slot : {qm::x1, qm::x2, qm::x2_scale, qm::out, qm::x1_scale, qm::x2_offset, qm::bias,
                                       qm::y_scale, qm::x1_offset, qm::y_offset}) {
            if (call_.tensors[slot]) require_countable(*call_.tensors[slot]);
        }
        if (x2_.holds_int4()) take_int4_operands();
        for (const TensorSlot& slot : {qm::y_scale, qm::x1_offset, qm::y_offset}) {
            if (!has_elements(slot)) continue;
            throw Refusal(is_v5_ ? Status::null_pointer : Status::invalid_parameter, "rule R2",
                          fmt::format("{} is reserved in the int8 modes: pass null", slot.api_name));
        }
        const bool reads_group_size =
            is_weight_nz_ || (x2_scale_.dtype == DType::float32 && !x1_scale_ && out_.dtype == DType::bfloat16);
        require_valid(call_.attributes.find(qm::group_size).value_or(0) == 0 || !reads_group_size, "rule R2",
                      "groupSize must be 0 in this call");
        for (const TensorSlot& slot : {qm::x1_scale, qm::x2_offset, qm::bias}) {
            if (call_.tensors[slot] && !has_elements(slot)) call_.tensors.set(slot, std::nullopt);
        }
    }

    /// This comes before the reserved arguments are refused, since the other int4 modes use them.
    void take_int4_operands() {
        require_modelled(soc_.is_310p() || x1_.dtype != DType::int8,
                         "A8W4, the dense matmul with an int4 weight; x1 is int8 and x2 is {}", x2_.dtype_name());
        if (!x1_.holds_int4()) return;
        if (soc_.is_310p()) throw Refusal(Status::runtime_error, "rule I1", "the 310P has no int4");
        require_modelled(x2_scale_.shape.size() < 2 || !x1_scale_ || x1_scale_->shape.size() < 2,
                         "per-group A4W4, which two 2-D scales select");
        for (const TensorSlot& slot : {qm::x1, qm::x2}) call_.tensors.set(slot, as_int4(*call_.tensors[slot]));
    }

    void check_a4w4() const {
        require_valid(!problem_.transpose_x1, "rule I2", "an int4 x1 cannot be transposed: store it as (m, k)");
        require_valid(problem_.k % 2 == 0 && (problem_.transpose_x2 || problem_.n % 2 == 0), "rule I2",
                      "k is {} and n is {}, but with int4 k must be even, and so must n unless x2 is transposed",
                      problem_.k, problem_.n);
        require_valid(problem_.x2_batch.empty() && !problem_.batched_bias, "rule I2",
                      "with int4, x2 must have 2 dimensions and a bias 1");
        require_valid(problem_.out_dtype == DType::float16 || problem_.per_token, "rule I3",
                      "out is {}, but with int4 and without x1Scale it must be float16", name_of(problem_.out_dtype));
        require_valid(!is_v5_ || problem_.x2_format == Format::nd, "rule I4",
                      "x2 is NZ, but V5, which PyTorch calls with a per-token scale, takes an int4 weight only as ND");
        require_modelled(problem_.batches() == 1, "batched A4W4; reshape x1 to one matrix");
    }

    bool has_elements(const TensorSlot& slot) const {
        return call_.tensors[slot] && call_.tensors[slot]->elements() > 0;
    }

    void check_ranks() const {
        for (const auto& [name, tensor] : {std::pair{"x1", &x1_}, {"x2", &x2_}, {"out", &out_}}) {
            require_valid(tensor->shape.size() >= 2 && tensor->shape.size() <= 6, "rule R4",
                          "{} has shape {}, but must have 2 to 6 dimensions", name, shape_text(tensor->shape));
            require_valid(tensor->elements() > 0 || tensor == &out_, "rule R15",
                          "{} has shape {}, but must not be empty", name, shape_text(tensor->shape));
        }
        const std::size_t scale_rank = x2_scale_.shape.size();
        const auto has_blocks = [](const std::optional<TensorDescription>& scale) {
            return scale && scale->shape.size() >= 2 && scale->dtype == DType::float32;
        };
        require_modelled(
            !is_v5_ || soc_.is_310p() || !has_blocks(x1_scale_) || !has_blocks(call_.tensors[qm::x2_scale]),
            "the per-block mode, which two 2-D scales select");
        require_valid(scale_rank == 1 || (!is_v5_ && scale_rank == x2_.shape.size()), "rule R4",
                      "x2Scale has shape {}: flatten it to one dimension", shape_text(x2_scale_.shape));
    }

    void describe_problem(const StoredMatrix& x1, const StoredMatrix& x2) {
        problem_ = {
            .m = x1.transposed ? x1.columns() : x1.rows(),
            .k = x1.transposed ? x1.rows() : x1.columns(),
            .n = x2.transposed ? x2.rows() : x2.columns(),
            .x1_batch = x1.batch(),
            .x2_batch = x2.batch(),
            .transpose_x1 = x1.transposed,
            .transpose_x2 = x2.transposed,
            .x1_format = x1_.format,
            .x2_format = is_weight_nz_ ? Format::nz : x2_.format,
            .x2_scale_dtype = *x2_scale_.dtype,
            .per_channel = x2_scale_.shape.front() > 1,
            .per_token = x1_scale_.has_value(),
            .bias_dtype = bias_ ? bias_->dtype : std::nullopt,
            .batched_bias = bias_ && bias_->shape.size() == 3,
            .out_dtype = *out_.dtype,
            .operands = *x1_.dtype,
        };
        const Elements x2_k = x2.transposed ? x2.columns() : x2.rows();
        require_valid(problem_.k == x2_k, "rule R7",
                      "x1 {} has k = {}, but x2 {} has k = {}: check transposeX1 and transposeX2",
                      shape_text(x1_.shape), problem_.k, shape_text(x2_.shape), x2_k);
        require_valid(problem_.x1_format == Format::nd || (soc_.is_310p() && problem_.per_token), "rule R14",
                      "x1 is NZ, but must be ND");
    }

    void check_offset() {
        if (!x2_offset_) return;
        const bool v5_lets_through =
            is_v5_ && (problem_.out_dtype == DType::int32 || (problem_.per_token && !soc_.is_310p()));
        require_valid(x2_offset_->dtype == DType::float32, "rule R6", "x2Offset is {}: cast it to float32",
                      x2_offset_->dtype_name());
        require_valid(problem_.out_dtype == DType::int8 || v5_lets_through, "rule R6",
                      "x2Offset goes only with int8 output: leave it out");
        require_valid(x2_offset_->shape == Shape{1} || x2_offset_->shape == Shape{problem_.n}, "rule R10",
                      "x2Offset has shape {}, but must be (1) or ({})", shape_text(x2_offset_->shape), problem_.n);
        require_valid(x2_offset_->format == Format::nd, "rule R14", "x2Offset is NZ, but must be ND");
        mistakes_.emplace_back(
            "the device ignores x2Offset; only an offset packed into x2Scale (aclnnTransQuantParamV2) has an effect");
    }

    void check_last_dimension(std::string_view name, Elements size) {
        if (size <= longest_last_dimension) return;
        const bool cann9_admits = !soc_.is_310p() && problem_.per_token && x2_scale_.shape.size() == 1;
        // n is the last dimension only of a (k, n) weight.
        const bool transposing_helps = name == "x2" && !problem_.transpose_x2 && problem_.k <= longest_last_dimension;
        require_valid(
            cann9_admits && allow_cann9_, "rule R8",
            "the last dimension of {} is {}, above {}: {}split {} into several calls{}", name, size,
            longest_last_dimension,
            transposing_helps ? "store the weight transposed, as (n, k), and set transposeX2 (--transpose-x2), or "
                              : "",
            size == problem_.n ? "n" : "it",
            cann9_admits ? ", or admit it as CANN 9 does with --allow-cann9 (CUBESIM_ALLOW_CANN9=1, allow_cann9=True)"
                         : "");
        warnings_.push_back(fmt::format("the last dimension of {} is above {}, which older CANN releases than 9 refuse",
                                        name, longest_last_dimension));
    }

    void check_scales() {
        const Shape& scale = x2_scale_.shape;
        require_valid((scale.front() == 1 || scale.front() == problem_.n) && x2_scale_.elements() > 0, "rule R10",
                      "x2Scale has shape {}, but must be (1) or ({})", shape_text(scale), problem_.n);
        if (scale.front() == 1 && x2_scale_.elements() > 1) {
            warnings_.push_back(fmt::format(
                "x2Scale has shape {}, so the device uses only its first element; flatten it for a scale per channel",
                shape_text(scale)));
        }
        if (!problem_.per_token) return;
        const Count batches = element_count(problem_.x1_batch);
        const std::string cure =
            batches == 1
                ? ""
                : fmt::format("; for a scale per token of every batch, reshape x1 to ({}, {}) and x1Scale to ({})",
                              batches * problem_.m, problem_.k, batches * problem_.m);
        require_valid(x1_scale_->shape == Shape{problem_.m}, "rule R10", "x1Scale has shape {}, but must be ({}){}",
                      shape_text(x1_scale_->shape), problem_.m, cure);
        if (batches > 1)
            warnings_.push_back(fmt::format("x1Scale has {} elements, which are reused for all {} batches{}",
                                            problem_.m, batches, cure));
        if (soc_.is_310p() && (!problem_.per_channel || problem_.x1_batch != problem_.x2_batch)) {
            warnings_.emplace_back(
                "the 310P's per-token kernel assumes a scale per channel and equal batches without checking; cubesim "
                "computes what was meant, and a device may not");
        }
    }

    void check_batches() const {
        const Shape out = problem_.out_batch();
        const auto stretches = [&](const Shape& batch) {
            return std::equal(batch.rbegin(), batch.rend(), out.rbegin(),
                              [](Elements own, Elements full) { return own == 1 || own == full; });
        };
        require_valid(stretches(problem_.x1_batch) && stretches(problem_.x2_batch), "rule R11",
                      "the batch dimensions of x1 {} and x2 {} do not broadcast", shape_text(x1_.shape),
                      shape_text(x2_.shape));
    }

    void check_bias_and_output() const {
        const Shape batch = problem_.out_batch();
        if (bias_) {
            const Shape& bias = bias_->shape;
            const bool per_batch = batch.size() == 1 && bias == Shape{batch.front(), 1, problem_.n};
            require_valid(
                bias == Shape{problem_.n} || per_batch, "rule R12",
                "bias has shape {}, but must be ({}), or (batch, 1, {}) if there is exactly one batch dimension",
                shape_text(bias), problem_.n, problem_.n);
        }
        const Shape out = problem_.out_dimensions();
        require_valid(out_.shape == out || (batch.empty() && out_.shape == Shape{problem_.m, 1, problem_.n}),
                      "rule R13", "out has shape {}, but must be {}", shape_text(out_.shape), shape_text(out));
    }

    void check_nz_storage(const StoredMatrix& x2) {
        const Shape wanted = nz_storage_shape(x2.shape, problem_.operands);
        const Shape& storage = x2_.storage_shape;
        if (is_weight_nz_) {
            require_valid(element_count(storage) == element_count(wanted), "rule R3",
                          "x2 has storage {}, but NZ is {}: convert it with aclnnTransMatmulWeight",
                          shape_text(storage), shape_text(wanted));
            if (x2_.format == Format::nd) {
                mistakes_.emplace_back(
                    "x2 was never converted to NZ, but its bytes are read as NZ: the result is wrong unless you laid "
                    "them out yourself; call aclnnTransMatmulWeight first");
            }
            return;
        }
        require_valid(storage.size() >= 4 && storage.size() <= 8, "rule R4",
                      "x2 has NZ storage {}, which must have 4 to 8 dimensions", shape_text(storage));
        // V3 and V4 look at the storage before they have undone a transposed view.
        const bool k_in_strips = is_v5_ ? x2.transposed : call_.attributes.is_on(qm::transpose_x2);
        const Count strips = storage[storage.size() - 4];
        const Fractals strip_height = storage[storage.size() - 3];
        const bool has_k = k_in_strips ? strips == ceil_div(problem_.k, fractal_depth(problem_.operands))
                                       : strip_height == ceil_div(problem_.k, fractal_rows);
        require_valid(has_k, "rule R9", "x2 has NZ storage {}, which does not hold k = {}{}", shape_text(storage),
                      problem_.k, x2.from_view ? "; only WeightNz and V5 take a transposed view of an NZ weight" : "");
        if (!std::equal(wanted.end() - 4, wanted.end(), storage.end() - 4)) {
            throw Refusal(
                Status::refused_late, "rule R17",
                fmt::format("x2 has NZ storage {}, but it must be {}", shape_text(storage), shape_text(wanted)));
        }
    }

    void check_weight_layout() const {
        const bool nz = problem_.x2_format == Format::nz;
        if ((nz || soc_.is_310p()) && (problem_.k == 1 || problem_.n == 1)) {
            throw Refusal(
                is_v5_ ? Status::invalid_parameter : Status::refused_late, "rule R16",
                fmt::format("x2 has k = {} and n = {}, but neither may be 1 in NZ: {}", problem_.k, problem_.n,
                            soc_.is_310p() ? "pad it, since the 310P converts every weight to NZ"
                                           : "keep this layer's weight in ND"));
        }
        if (nz && soc_.is_310p() && !problem_.per_token && !problem_.transpose_x2) {
            throw Refusal(Status::refused_late, "rule R18",
                          fmt::format("the 310P needs x2 as NZ made from (n, k): convert the ({}, {}) weight, then "
                                      "pass its transposed view or set transposeX2 (--transpose-x2)",
                                      problem_.n, problem_.k));
        }
    }

    /// Both were seen on a 310P3 under CANN 9.1 (ychy7001/ascend310p-llm).
    void check_310p_per_token_weight() const {
        if (!soc_.is_310p() || !problem_.per_token) return;
        const std::string cure = fmt::format(
            "convert the ({}, {}) weight to NZ, then pass its transposed view or set transposeX2 (--transpose-x2)",
            problem_.n, problem_.k);
        require_valid(problem_.x2_format == Format::nz, "rule R19",
                      "with x1Scale the 310P refuses a plain ND weight: {}", cure);
        require_valid(problem_.transpose_x2, "rule R19",
                      "with x1Scale the 310P takes an NZ weight made from (k, n), and then gives wrong numbers: {}",
                      cure);
    }

    void check_limits() const {
        require_within_limits({problem_.m * static_cast<double>(problem_.batches()), problem_.k, problem_.n});
        if (as_launched(problem_, soc_).batches() > max_batches) {
            throw BeyondLimit(fmt::format("the call has {} separate matrix products, and at most {} are taken",
                                          problem_.batches(), max_batches));
        }
        const Bytes bytes = problem_.x1_shape().bytes(problem_.x1_format) +
                            problem_.x2_shape().bytes(problem_.x2_format) + problem_.out_shape().bytes(Format::nd);
        require_fits_memory(bytes, soc_);
    }

    Call call_;
    const TensorDescription& x1_ = call_.required(qm::x1, "rule R1");
    const TensorDescription& x2_ = call_.required(qm::x2, "rule R1");
    const TensorDescription& x2_scale_ = call_.required(qm::x2_scale, "rule R1");
    const TensorDescription& out_ = call_.required(qm::out, "rule R1");
    const std::optional<TensorDescription>& x1_scale_ = call_.tensors[qm::x1_scale];
    const std::optional<TensorDescription>& x2_offset_ = call_.tensors[qm::x2_offset];
    const std::optional<TensorDescription>& bias_ = call_.tensors[qm::bias];
    const bool is_weight_nz_ = call_.attributes.find(qm::api).value_or("weight_nz") == "weight_nz";
    const bool is_v5_ = call_.attributes.find(qm::api) == "v5";
    const Soc& soc_;
    bool allow_cann9_;
    Problem problem_;
    std::vector<std::string> warnings_;
    std::vector<std::string> mistakes_;
};

}  // namespace

ValidCall validate(Call call, const Soc& soc, bool allow_cann9) {
    return Validator(std::move(call), soc, allow_cann9).run();
}

}  // namespace cubesim
