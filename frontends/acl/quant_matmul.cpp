// The first phase of the four matmuls.
#include <fmt/format.h>

#include "aclnnop/aclnn_quant_matmul_v3.h"
#include "aclnnop/aclnn_quant_matmul_v4.h"
#include "aclnnop/aclnn_quant_matmul_v5.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "base/tensor.hpp"
#include "frontends/acl/executors.hpp"
#include "frontends/acl/launch_log.hpp"
#include "frontends/acl/settings.hpp"
#include "frontends/acl/tensor_argument.hpp"
#include "studies/run/job.hpp"

namespace cubesim::acl {
namespace {

struct MatmulHandles {
    Api api;
    const aclTensor *x1, *x2, *x1_scale, *x2_scale, *y_scale, *x1_offset, *x2_offset, *y_offset, *bias;
    bool transpose_x1, transpose_x2;
    std::int64_t group_size;
    const aclTensor* out;
};

struct MatmulLaunch {
    TensorArgument x1, x2, x1_scale, x2_scale, bias, out;
    std::shared_ptr<TimedJob> timed;

    void operator()(DeviceStream& stream) const {
        if (x2.callers().awaits_conversion)
            complain("x2 was never converted to NZ: aclnnTransMatmulWeight has to follow its GetWorkspaceSize");
        const Problem& problem = timed->job.problem;
        std::array<ByteBuffer, 5> spare;
        const auto matrix = [&](const TensorArgument& tensor, const MatrixShape& shape, Format format,
                                ByteBuffer& copy) {
            return format == Format::nz ? tensor.storage(shape.bytes(format)) : tensor.read(copy);
        };
        TensorBytes bytes{matrix(x1, problem.x1_shape(), problem.x1_format, spare[0]),
                          matrix(x2, problem.x2_shape(), problem.x2_format, spare[1]), x2_scale.read(spare[2]),
                          x1_scale.read(spare[3]), bias.read(spare[4])};
        out.write([&](std::byte* elements) {
            bytes.out = elements;
            compute_values(timed->job, bytes, {settings().request.values.threads, stream.overflow});
        });
        record_launch(timed, stream);
    }
};

void log_call(const Job& job, const Descriptor& x2, bool flag) {
    std::vector<std::string> launches;
    for (const Launch& launch : job.program().launches) launches.push_back(launch.name);
    fmt::print(
        stderr,
        "cubesim: {}; x2 view {}, strides {}, storage {}, transposeX2 {}, in effect {}; kernel {}; launches {}\n",
        problem_text(job.problem), shape_text(x2.shape), shape_text(x2.strides), shape_text(x2.storage_shape), flag,
        job.problem.transpose_x2, name_of(job.choice.tiling.kernel), fmt::join(launches, ", "));
}

Executor plan_matmul(const MatmulHandles& given) {
    const auto optional = [](const aclTensor* handle, const char* name) { return TensorArgument(handle, name, true); };
    MatmulLaunch launch{optional(given.x1, "x1"),
                        optional(given.x2, "x2"),
                        optional(given.x1_scale, "x1Scale"),
                        optional(given.x2_scale, "x2Scale"),
                        optional(given.bias, "bias"),
                        optional(given.out, "out")};
    const MatmulCall call{given.api,
                          launch.x1.description(),
                          launch.x2.description(),
                          launch.x1_scale.description(),
                          launch.x2_scale.description(),
                          optional(given.y_scale, "yScale").description(),
                          optional(given.x1_offset, "x1Offset").description(),
                          optional(given.x2_offset, "x2Offset").description(),
                          optional(given.y_offset, "yOffset").description(),
                          launch.bias.description(),
                          launch.out.description(),
                          given.transpose_x1,
                          given.transpose_x2,
                          given.group_size};
    Job job = make_job(settings().platform, call, settings().request.tile);
    for (const std::string& mistake : job.mistakes) complain(mistake);
    for (const std::string& warning : job.warnings) warn(warning);
    if (settings().log) log_call(job, launch.x2.view, given.transpose_x2);

    // A transposed view is read as it lies in memory, with the flag inverted.
    if (job.problem.transpose_x1 != given.transpose_x1) launch.x1.view.swap_matrix_axes();
    if (job.problem.transpose_x2 != given.transpose_x2) launch.x2.view.swap_matrix_axes();
    // Like the vendor's, these calls leave their mark on the caller's descriptors.
    if (job.problem.transpose_x2 != given.transpose_x2 && given.api == Api::weight_nz) {
        launch.x2.callers().shape = launch.x2.view.shape;
        launch.x2.callers().strides = dense_strides(launch.x2.view.shape);
    }
    if (launch.x2_scale.view.dtype == ACL_INT64) launch.x2_scale.callers().dtype = ACL_UINT64;

    const Bytes workspace_bytes = job.choice.tiling.workspace_bytes;
    launch.timed = timed_job(std::move(job));
    return {std::move(launch), workspace_bytes};
}

aclnnStatus matmul_first_phase(const char* function, const MatmulHandles& given, uint64_t* workspace_size,
                               aclOpExecutor** executor) {
    return first_phase(function, workspace_size, executor, [&] { return plan_matmul(given); });
}

}  // namespace
}  // namespace cubesim::acl

using cubesim::Api;
using cubesim::acl::matmul_first_phase;
using In = const aclTensor*;

aclnnStatus aclnnQuantMatmulWeightNzGetWorkspaceSize(In x1, In x2, In x1_scale, In x2_scale, In y_scale, In x1_offset,
                                                     In x2_offset, In y_offset, In bias, bool transpose_x1,
                                                     bool transpose_x2, int64_t group_size, aclTensor* out,
                                                     uint64_t* size, aclOpExecutor** executor) {
    return matmul_first_phase(__func__,
                              {Api::weight_nz, x1, x2, x1_scale, x2_scale, y_scale, x1_offset, x2_offset, y_offset,
                               bias, transpose_x1, transpose_x2, group_size, out},
                              size, executor);
}

aclnnStatus aclnnQuantMatmulV5GetWorkspaceSize(In x1, In x2, In x1_scale, In x2_scale, In y_scale, In x1_offset,
                                               In x2_offset, In y_offset, In bias, bool transpose_x1, bool transpose_x2,
                                               int64_t group_size, aclTensor* out, uint64_t* size,
                                               aclOpExecutor** executor) {
    return matmul_first_phase(__func__,
                              {Api::v5, x1, x2, x1_scale, x2_scale, y_scale, x1_offset, x2_offset, y_offset, bias,
                               transpose_x1, transpose_x2, group_size, out},
                              size, executor);
}

aclnnStatus aclnnQuantMatmulV4GetWorkspaceSize(In x1, In x2, In scale, In offset, In token_scale, In bias,
                                               bool transpose_x1, bool transpose_x2, In out, uint64_t* size,
                                               aclOpExecutor** executor) {
    return matmul_first_phase(__func__,
                              {Api::v4, x1, x2, token_scale, scale, nullptr, nullptr, offset, nullptr, bias,
                               transpose_x1, transpose_x2, 0, out},
                              size, executor);
}

aclnnStatus aclnnQuantMatmulV3GetWorkspaceSize(In x1, In x2, In scale, In offset, In bias, bool transpose_x1,
                                               bool transpose_x2, In out, uint64_t* size, aclOpExecutor** executor) {
    return matmul_first_phase(
        __func__,
        {Api::v3, x1, x2, nullptr, scale, nullptr, nullptr, offset, nullptr, bias, transpose_x1, transpose_x2, 0, out},
        size, executor);
}
