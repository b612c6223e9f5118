// A small host program's worth of helpers over the C API.
#pragma once

#include <gmock/gmock.h>

#include <list>
#include <map>

#include "acl/acl.h"
#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_quant_matmul_v3.h"
#include "aclnnop/aclnn_quant_matmul_v4.h"
#include "aclnnop/aclnn_quant_matmul_v5.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_trans_quant_param.h"
#include "aclnnop/aclnn_trans_quant_param_v2.h"
#include "aclnnop/aclnn_trans_quant_param_v3.h"
#include "tests/support/reference.hpp"

namespace cubesim::test {

/// From aclInit to aclFinalize on device 0, with these CUBESIM_* variables.
class Session {
public:
    explicit Session(std::map<std::string, std::string> variables = {}) : variables_(std::move(variables)) {
        for (const auto& [name, value] : variables_) setenv(("CUBESIM_" + name).c_str(), value.c_str(), 1);
        status = aclInit(nullptr);
        if (status == 0) status = aclrtSetDevice(0);
    }
    ~Session() {
        aclFinalize();
        for (const auto& variable : variables_) unsetenv(("CUBESIM_" + variable.first).c_str());
    }

    aclError status;

private:
    std::map<std::string, std::string> variables_;
};

inline aclDataType acl_type(DType dtype) {
    static const std::map<DType, aclDataType> codes{{DType::int8, ACL_INT8},       {DType::int32, ACL_INT32},
                                                    {DType::int64, ACL_INT64},     {DType::uint64, ACL_UINT64},
                                                    {DType::float16, ACL_FLOAT16}, {DType::bfloat16, ACL_BF16},
                                                    {DType::float32, ACL_FLOAT}};
    return codes.at(dtype);
}

struct View {
    Shape shape;
    Shape strides;
    Elements offset = 0;
    Shape nz_storage;
};

/// No bytes make a null tensor. It waits for the device before it is downloaded or freed.
class DeviceTensor {
public:
    DeviceTensor(const Blob& bytes, DType dtype, const View& view, std::size_t room = 0)
        : size_(std::max(bytes.size(), room)) {
        if (size_ == 0) return;
        EXPECT_EQ(aclrtMalloc(&memory, size_, ACL_MEM_MALLOC_HUGE_FIRST), 0);
        EXPECT_EQ(aclrtMemcpy(memory, size_, bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE), 0);
        const Shape storage = view.nz_storage.empty() ? Shape{element_count(view.shape)} : view.nz_storage;
        tensor = aclCreateTensor(view.shape.data(), view.shape.size(), acl_type(dtype),
                                 view.strides.empty() ? nullptr : view.strides.data(), view.offset,
                                 view.nz_storage.empty() ? ACL_FORMAT_ND : ACL_FORMAT_FRACTAL_NZ, storage.data(),
                                 storage.size(), memory);
    }
    DeviceTensor(const DeviceTensor&) = delete;
    ~DeviceTensor() {
        aclDestroyTensor(tensor);
        if (memory != nullptr && aclrtSynchronizeDevice() == 0) aclrtFree(memory);
    }

    Blob download() const {
        Blob bytes(size_);
        EXPECT_EQ(aclrtSynchronizeDevice(), 0);
        EXPECT_EQ(aclrtMemcpy(bytes.data(), size_, memory, size_, ACL_MEMCPY_DEVICE_TO_HOST), 0);
        return bytes;
    }

    void* memory = nullptr;
    aclTensor* tensor = nullptr;

private:
    std::size_t size_;
};

/// Equal parts of some bytes, each in memory of its own, as a list that owns their descriptors.
struct DeviceList {
    DeviceList(const Blob& bytes, std::ptrdiff_t count, DType dtype, const View& view) {
        const std::ptrdiff_t each = std::ssize(bytes) / count;
        std::vector<const aclTensor*> tensors;
        for (auto part = bytes.begin(); part != bytes.end(); part += each)
            tensors.push_back(
                std::exchange(members.emplace_back(Blob(part, part + each), dtype, view).tensor, nullptr));
        list = aclCreateTensorList(tensors.data(), tensors.size());
    }
    DeviceList(const DeviceList&) = delete;
    ~DeviceList() { EXPECT_EQ(aclDestroyTensorList(list), 0); }

    std::list<DeviceTensor> members;
    aclTensorList* list = nullptr;
};

struct Planned {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;

    aclnnStatus launch(aclnnStatus (*second_phase)(void*, uint64_t, aclOpExecutor*, aclrtStream),
                       aclrtStream stream = nullptr) {
        return second_phase(workspaces.emplace_back(Blob{}, DType::int8, View{{1}}, size).memory, size, executor,
                            stream);
    }

    std::list<DeviceTensor> workspaces;
};

inline aclnnStatus convert_to_nz(aclTensor* weight) {
    Planned plan;
    const aclnnStatus status = aclnnTransMatmulWeightGetWorkspaceSize(weight, &plan.size, &plan.executor);
    return status != 0 ? status : plan.launch(aclnnTransMatmulWeight) + aclrtSynchronizeStream(nullptr);
}

/// A problem's tensors on the device, with the weight converted if it is to be NZ.
struct DeviceCall {
    explicit DeviceCall(const Inputs& inputs, bool convert = true)
        : problem(inputs.problem),
          x1(inputs.x1, DType::int8, {matrix_shape(problem.x1_batch, problem.m, problem.k, problem.transpose_x1)}),
          x2(inputs.x2, DType::int8, {matrix_shape(problem.x2_batch, problem.k, problem.n, problem.transpose_x2)},
             problem.x2_shape().bytes(Format::nz)),
          x2_scale(inputs.x2_scale, problem.x2_scale_dtype, {{problem.per_channel ? problem.n : 1}}),
          x1_scale(inputs.x1_scale, DType::float32, {{problem.m}}),
          bias(inputs.bias, problem.bias_dtype.value_or(DType::int32),
               {problem.batched_bias ? Shape{problem.batches(), 1, problem.n} : Shape{problem.n}}),
          out({}, problem.out_dtype, {matrix_shape(problem.out_batch(), problem.m, problem.n)},
              problem.out_shape().bytes(Format::nd)) {
        if (convert && problem.x2_format == Format::nz) {
            EXPECT_EQ(convert_to_nz(x2.tensor), 0);
        }
    }

    /// WeightNz for an NZ weight, and otherwise V5.
    aclnnStatus plan(const aclTensor* x2_offset = nullptr) {
        const auto first_phase = problem.x2_format == Format::nz ? aclnnQuantMatmulWeightNzGetWorkspaceSize
                                                                 : aclnnQuantMatmulV5GetWorkspaceSize;
        return first_phase(x1.tensor, x2.tensor, x1_scale.tensor, x2_scale.tensor, nullptr, nullptr, x2_offset, nullptr,
                           bias.tensor, problem.transpose_x1, problem.transpose_x2, 0, out.tensor, &planned.size,
                           &planned.executor);
    }
    aclnnStatus launch(aclrtStream stream = nullptr) {
        return planned.launch(problem.x2_format == Format::nz ? aclnnQuantMatmulWeightNz : aclnnQuantMatmulV5, stream);
    }
    aclnnStatus run(aclrtStream stream = nullptr) {
        const aclnnStatus status = plan();
        return status != 0 ? status : launch(stream);
    }

    Problem problem;
    DeviceTensor x1, x2, x2_scale, x1_scale, bias, out;
    Planned planned;
};

inline std::string recent_error() {
    const char* message = aclGetRecentErrMsg();
    return message == nullptr ? "" : message;
}

/// The status, and a message that has all of these in it.
inline testing::AssertionResult fails(int status, int expected, std::initializer_list<std::string_view> words) {
    const std::string message = recent_error();
    const auto is_said = [&](std::string_view word) { return message.find(word) != std::string::npos; };
    if (status == expected && std::ranges::all_of(words, is_said)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << message;
}

/// Random inputs that deserve no warning.
inline Inputs sensible_inputs(const Problem& problem) {
    Inputs inputs = random_inputs(problem, 1, false);
    inputs.x2_scale = blob_of(std::vector<std::uint64_t>(problem.n, 0x40003A800000));
    return inputs;
}

inline std::string stderr_of(const std::function<void()>& work) {
    testing::internal::CaptureStderr();
    work();
    return testing::internal::GetCapturedStderr();
}

inline aclrtStream new_stream() {
    aclrtStream stream = nullptr;
    EXPECT_EQ(aclrtCreateStream(&stream), 0);
    return stream;
}

/// A new event, recorded there.
inline aclrtEvent recorded_on(aclrtStream stream) {
    aclrtEvent event = nullptr;
    EXPECT_EQ(aclrtCreateEvent(&event), 0);
    EXPECT_EQ(aclrtRecordEvent(event, stream), 0);
    return event;
}

/// These two last until the session ends, or longer.
inline std::byte* device_memory(std::size_t bytes) {
    void* memory = nullptr;
    EXPECT_EQ(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST), 0);
    return static_cast<std::byte*>(memory);
}
inline std::byte* pinned_memory(std::size_t bytes) {
    void* memory = nullptr;
    EXPECT_EQ(aclrtMallocHost(&memory, bytes), 0);
    return static_cast<std::byte*>(memory);
}

inline const Problem tiny_layer{.m = 4, .k = 32, .n = 64};
constexpr std::size_t tiny_x1_bytes = 128;
constexpr std::size_t tiny_out_bytes = 512;

}  // namespace cubesim::test
