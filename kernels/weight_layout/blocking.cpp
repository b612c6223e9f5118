// Between plain rows and NZ blocks.
#include "kernels/limits.hpp"
#include "kernels/toolkit/untimed.hpp"
#include "kernels/weight_layout/operators.hpp"
#include "model/chip/capabilities.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_weight_dimensions = 6;

MatrixShape matrices_of(const Shape& shape, DType dtype) {
    return {element_count(batch_of(shape)), rows_of(shape), bytes_for(columns_of(shape), dtype)};
}

void require_matrix(const TensorDescription& tensor, std::string_view name, std::string_view rule,
                    std::size_t max_dimensions = max_weight_dimensions) {
    require_countable(tensor);
    require_valid(tensor.shape.size() >= 2 && tensor.shape.size() <= max_dimensions, rule,
                  "{} has shape {}, but must have 2 to {} dimensions", name, shape_text(tensor.shape), max_dimensions);
}

void require_weight_dtype(const Soc& soc, const TensorDescription& weight, std::string_view rule) {
    require_valid(weight.dtype != DType::bfloat16 || capabilities_of(soc).has_bfloat16, rule,
                  "a weight cannot be bfloat16 on this chip");
    if (weight.dtype == DType::int8 || weight.dtype == DType::float16 || weight.dtype == DType::bfloat16) return;
    require_modelled(soc.is_310p() || weight.element_bytes() > size_of(DType::int32),
                     "converting a weight of {}; only int8, float16 and bfloat16 are", weight.dtype_name());
    require_valid(false, rule, "a weight cannot be {} on this chip", weight.dtype_name());
}

void convert(const Tensor& from, std::span<std::byte> to) {
    (from.format == Format::nd ? nd_to_nz : nz_to_nd)(matrices_of(from.shape, from.dtype), from.bytes, to);
}

std::shared_ptr<UntimedPlan> conversion_plan(const Operator& op, const Platform& platform,
                                             const TensorDescription& source) {
    const TensorUse from{op.slots().front(), source.shape, *source.dtype, source.format, {}, true};
    TensorUse to = from;
    to.slot = op.slots().back();
    to.format = source.format == Format::nz ? Format::nd : Format::nz;
    return std::make_shared<UntimedPlan>(op, platform, std::vector{from, to}, [from, to](const Tensors& tensors) {
        // Through a copy, since the two may be the same memory.
        const std::span<std::byte> given = tensors[from.slot].bytes.first(from.bytes());
        std::vector<std::byte> copy(given.begin(), given.end());
        convert({from.shape, from.dtype, copy, nullptr, from.format}, tensors[to.slot].bytes.first(to.bytes()));
    });
}

class TransMatmulWeight final : public UntimedOperator {
public:
    TransMatmulWeight()
        : UntimedOperator({"trans_matmul_weight", {trans_matmul_weight::weight, trans_matmul_weight::blocked}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& /*overrides*/) const override {
        constexpr std::string_view rule = "rule P2";
        const TensorDescription& weight = call.required(trans_matmul_weight::weight, rule);
        require_countable(weight);
        if (weight.elements() == 0) return nothing_to_do(platform);
        require_valid(weight.format == Format::nd, rule, "weight must be ND: has it been converted already?");
        require_matrix(weight, "weight", rule);
        require_weight_dtype(platform.soc, weight, rule);
        const auto plan = conversion_plan(*this, platform, weight);
        if (!weight.is_contiguous()) {
            plan->warnings.emplace_back(
                "aclnnTransMatmulWeight ignores the strides of its weight, and reads a plain matrix from the start of "
                "the buffer");
        }
        return plan;
    }
};

void require_castable(const Soc& soc, const TensorDescription& tensor, std::string_view name) {
    constexpr std::string_view rule = "rule P6";
    require_valid(!soc.is_310p(), rule, "the 310P has no aclnnNpuFormatCast: use aclnnTransMatmulWeight");
    require_countable(tensor);
    require_valid(tensor.is_contiguous(), rule, "{} must be contiguous", name);
    if (tensor.elements() == 0) throw Refusal(Status::runtime_error, rule, fmt::format("{} is empty", name));
    require_matrix(tensor, name, rule);
    require_weight_dtype(soc, tensor, rule);
}

class FormatCast final : public UntimedOperator {
public:
    FormatCast() : UntimedOperator({"format_cast", {format_cast::source, format_cast::target}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& /*overrides*/) const override {
        constexpr std::string_view rule = "rule P6";
        const std::optional<TensorDescription>& source = call.tensors[format_cast::source];
        const std::optional<TensorDescription>& target = call.tensors[format_cast::target];
        if (!source || !target) throw Refusal(Status::refused_late, rule, "srcTensor and dstTensor are both required");
        require_castable(platform.soc, *source, "srcTensor");
        require_castable(platform.soc, *target, "dstTensor");
        require_valid(source->dtype == target->dtype && source->shape == target->shape, rule,
                      "srcTensor and dstTensor must have the same type and the same view");
        require_valid(source->format != target->format, rule,
                      "one of srcTensor and dstTensor must be ND and the other FRACTAL_NZ");
        return conversion_plan(*this, platform, *source);
    }
};

}  // namespace

const Operator& trans_matmul_weight_operator() { return instance_of<TransMatmulWeight>(); }

const Operator& format_cast_operator() { return instance_of<FormatCast>(); }

Elements blocked_weight_elements(const Soc& soc, const TensorDescription& weight, bool has_dtype) {
    constexpr std::string_view rule = "rule P1";
    require_matrix(weight, "tensorShape", rule, !has_dtype && soc.is_310p() ? 2 : max_weight_dimensions);
    if (!has_dtype) return element_count(nz_storage_shape(weight.shape, size_of(DType::float16)));
    require_valid(weight.elements() > 0, rule, "tensorShape is {}, but no size may be 0", shape_text(weight.shape));
    require_weight_dtype(soc, weight, rule);
    return element_count(nz_storage_shape(weight.shape, weight.element_bytes()));
}

TensorDescription cast_target_of(const Soc& soc, const TensorDescription& source) {
    require_castable(soc, source, "srcTensor");
    if (source.format == Format::nz) return {source.shape, source.dtype, Format::nd, {}, source.shape};
    return {source.shape, source.dtype, Format::nz, {}, nz_storage_shape(source.shape, source.element_bytes())};
}

Tensor in_format(const Tensor& tensor, Format format) {
    if (tensor.format == format) return tensor;
    Tensor result = Tensor::allocate({matrices_of(tensor.shape, tensor.dtype).bytes(format)}, DType::int8);
    convert(tensor, result.bytes);
    return {tensor.shape, tensor.dtype, result.bytes, result.owner, format};
}

}  // namespace cubesim
