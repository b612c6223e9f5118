#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "frontends/acl/executors.hpp"
#include "kernels/limits.hpp"
#include "kernels/weight_layout/operators.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

aclnnStatus count_weight_elements(const char* function, const aclIntArray* shape, std::optional<aclDataType> dtype,
                                  uint64_t* result) {
    return operator_call(function, [&] {
        const Descriptor weight{.shape = *int_arrays().at(shape, "tensorShape"), .dtype = dtype.value_or(ACL_FLOAT16)};
        uint64_t& elements = required(result, "weightTensorSize", ACLNN_ERR_PARAM_NULLPTR);
        elements = blocked_weight_elements(session().soc(), weight.description(), dtype.has_value());
    });
}

/// A device also casts to and from the layouts of convolutions.
void require_modelled_cast(int from, int to) {
    for (const int format : {ACL_FORMAT_NC1HWC0, ACL_FORMAT_FRACTAL_Z, ACL_FORMAT_NDC1HWC0, ACL_FRACTAL_Z_3D}) {
        require_modelled(session().soc().is_310p() || (from != format && to != format),
                         "a cast with format {}; only ND (2) and FRACTAL_NZ (29) are", format);
    }
}

}  // namespace

aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray* shape, uint64_t* elements) {
    return count_weight_elements(__func__, shape, std::nullopt, elements);
}

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* shape, aclDataType dtype, uint64_t* elements) {
    return count_weight_elements(__func__, shape, dtype, elements);
}

aclnnStatus aclnnTransMatmulWeightGetWorkspaceSize(aclTensor* weight, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        Executor planned = plan_call(trans_matmul_weight_operator(), {{trans_matmul_weight::weight, weight}});
        // Like the vendor's, it marks the caller's descriptor as NZ before any byte has moved.
        if (const TensorUse* blocked = planned.plan().use_of(trans_matmul_weight::blocked)) {
            Descriptor& callers = *planned.argument(blocked->slot).callers;
            callers.storage_shape = nz_storage_shape(blocked->shape, size_of(blocked->dtype));
            callers.storage_format = ACL_FORMAT_FRACTAL_NZ;
        }
        return planned;
    });
}

aclnnStatus aclnnPermuteGetWorkspaceSize(In self, const aclIntArray* dims, aclTensor* out, uint64_t* size,
                                         aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_call(permute_operator(), {{permute::self, self}, {permute::out, out}},
                         Values().set(permute::dims, *int_arrays().at(dims, "dims")));
    });
}

aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(In source, int format, int additional_dtype, int64_t** shape,
                                                     uint64_t* rank, int* actual_format) {
    return operator_call(__func__, [&] {
        const Descriptor& given = *tensors().at(source, "srcTensor");
        require_modelled_cast(given.storage_format, format);
        const TensorDescription target = cast_target_of(session().soc(), given.description());
        if (format != (target.format == Format::nz ? ACL_FORMAT_FRACTAL_NZ : ACL_FORMAT_ND))
            throw DeviceError(ACLNN_ERR_RUNTIME_ERROR,
                              "dstFormat is {}, but a cast goes between ND (2) and FRACTAL_NZ (29)", format);
        require_modelled(additional_dtype == -1 || additional_dtype == given.dtype,
                         "blocks for another type; additionalDtype must be -1 or the tensor's own type");
        required(actual_format, "actualFormat", ACLNN_ERR_PARAM_NULLPTR) = format;
        hand_out(target.storage_shape, shape, rank);
    });
}

aclnnStatus aclnnNpuFormatCastGetWorkspaceSize(In source, aclTensor* target, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        if (source != nullptr && target != nullptr) {
            require_modelled_cast(tensors().at(source, "srcTensor")->storage_format,
                                  tensors().at(target, "dstTensor")->storage_format);
        }
        return plan_call(format_cast_operator(), {{format_cast::source, source}, {format_cast::target, target}});
    });
}

CUBESIM_SECOND_PHASE(aclnnTransMatmulWeight)
CUBESIM_SECOND_PHASE(aclnnPermute)
CUBESIM_SECOND_PHASE(aclnnNpuFormatCast)
