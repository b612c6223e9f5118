#include <fmt/format.h>

#include <algorithm>

#include "kernels/quant_matmul/operator.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;
using enum DType;
using DTypes = std::vector<DType>;

struct LegalTypes {
    bool per_token;
    DTypes x2_scale;
    DTypes bias;
    DType out;
};

const std::vector<LegalTypes>& dtype_table(const Soc& soc) {
    static const std::vector<LegalTypes> atlas_a2{
        {false, {uint64, int64}, {int32}, float16},
        {false, {uint64, int64}, {int32}, int8},
        {false, {float32, bfloat16}, {int32, bfloat16, float32}, bfloat16},
        {false, {float32, bfloat16}, {int32}, int32},
        {true, {float32, bfloat16}, {int32, bfloat16, float32}, bfloat16},
        {true, {float32}, {int32, float16, float32}, float16},
    };
    static const std::vector<LegalTypes> atlas_310p{
        {false, {uint64, int64}, {int32}, float16},
        {false, {uint64, int64}, {int32}, int8},
        {true, {float32}, {int32}, float16},
    };
    return soc.is_310p() ? atlas_310p : atlas_a2;
}

[[noreturn]] void refuse_dtype(std::string_view reason, Status status = Status::invalid_parameter) {
    throw Refusal(status, "rule R5", reason);
}

std::string choices(const DTypes& dtypes) {
    std::vector<std::string_view> names;
    for (const DType dtype : dtypes) names.push_back(name_of(dtype));
    return fmt::format("{}", fmt::join(names, " or "));
}

bool is_among(const TensorDescription& tensor, const DTypes& dtypes) {
    return std::ranges::find(dtypes, tensor.dtype) != dtypes.end();
}

std::string_view scale_cure(const TensorDescription& scale, const LegalTypes& row) {
    if (scale.dtype == float32 && holds_scale_words(row.x2_scale.front())) return "pack it with aclnnTransQuantParamV2";
    if (scale.dtype == float16 && row.per_token) return "cast it to float32, or serve the model in bfloat16";
    return holds_scale_words(row.x2_scale.front()) ? "cast it to float32 and pack it with aclnnTransQuantParamV2"
                                                   : "pass the scales as float32";
}

}  // namespace

void check_dtypes(const Call& call, const Soc& soc, bool allow_cann9) {
    const bool is_a4w4 = call.tensors[qm::x1]->dtype == int4 && call.tensors[qm::x2]->dtype == int4;
    for (const TensorSlot& slot : {qm::x1, qm::x2}) {
        if (call.tensors[slot]->dtype != int8 && !is_a4w4)
            refuse_dtype(fmt::format("{} is {}, but must be int8, or both operands int4", slot.api_name,
                                     call.tensors[slot]->dtype_name()));
    }
    const bool per_token = call.tensors[qm::x1_scale].has_value();
    if (per_token && call.tensors[qm::x1_scale]->dtype != float32)
        refuse_dtype(fmt::format("x1Scale is {}: cast it to float32", call.tensors[qm::x1_scale]->dtype_name()));

    const TensorDescription& scale = *call.tensors[qm::x2_scale];
    const TensorDescription& out = *call.tensors[qm::out];
    const std::string context = fmt::format("on {} {} x1Scale", soc.product, per_token ? "with" : "without");
    DTypes outputs;
    for (const LegalTypes& row : dtype_table(soc)) {
        if (row.per_token != per_token) continue;
        outputs.push_back(row.out);
        if (out.dtype != row.out) continue;
        if (!is_among(scale, row.x2_scale)) {
            refuse_dtype(fmt::format("x2Scale is {}, but {} output {} needs {}: {}", scale.dtype_name(),
                                     name_of(row.out), context, choices(row.x2_scale), scale_cure(scale, row)));
        }
        if (const auto& bias = call.tensors[qm::bias]; bias && !is_among(*bias, row.bias)) {
            refuse_dtype(fmt::format("bias is {}, but {} output {} needs {}", bias->dtype_name(), name_of(row.out),
                                     context, choices(row.bias)));
        }
        if (per_token && soc.is_310p() && !allow_cann9) {
            refuse_dtype(
                "x1Scale on the 310P needs CANN 9: leave it out, or pass --allow-cann9 (CUBESIM_ALLOW_CANN9=1, "
                "allow_cann9=True)");
        }
        return;
    }
    refuse_dtype(fmt::format("out is {}, but {} it must be {}", out.dtype_name(), context, choices(outputs)));
}

DType passed_scale_dtype(std::optional<DType> given, DType out, bool per_token) {
    const DType usual = usual_scale_dtype(out, per_token);
    return given == float32 && holds_scale_words(usual) ? usual : given.value_or(usual);
}

DType usual_scale_dtype(DType out, bool per_token) {
    if (out == bfloat16) return per_token ? bfloat16 : float32;
    return per_token || out == int32 ? float32 : uint64;
}

}  // namespace cubesim
