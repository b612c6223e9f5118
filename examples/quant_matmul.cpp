// An ordinary aclnn program: it multiplies random int8 matrices of ragged sizes, times the call with events, and checks
// the result on the host. Nothing in it is particular to cubesim.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_trans_quant_param_v2.h"

namespace {

void check(int status) {
    if (status == 0) return;
    std::fprintf(stderr, "status %d: %s\n", status, aclGetRecentErrMsg());
    std::exit(1);
}

void* allocate(size_t bytes) {
    void* memory = nullptr;
    if (bytes > 0) check(aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return memory;
}

template <class Element>
aclTensor* upload(const std::vector<Element>& values, const std::vector<int64_t>& shape, aclDataType type) {
    const size_t bytes = values.size() * sizeof(Element);
    void* memory = allocate(bytes);
    check(aclrtMemcpy(memory, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return aclCreateTensor(shape.data(), shape.size(), type, nullptr, 0, ACL_FORMAT_ND, shape.data(), shape.size(),
                           memory);
}

}  // namespace

int main() {
    const int64_t m = 37;
    const int64_t k = 300;
    const int64_t n = 141;
    aclrtStream stream = nullptr;
    check(aclInit(nullptr));
    check(aclrtSetDevice(0));
    check(aclrtCreateStream(&stream));

    // The weight is (n, k), as in a checkpoint; every chip takes that. Its buffer needs room for NZ's padding.
    const std::vector<int64_t> weight_shape{n, k};
    aclIntArray* weight_dims = aclCreateIntArray(weight_shape.data(), 2);
    uint64_t padded_size = 0;
    check(aclnnCalculateMatmulWeightSizeV2(weight_dims, ACL_INT8, &padded_size));
    std::mt19937 random(1);
    std::vector<int8_t> activations(m * k);
    std::vector<int8_t> weight(padded_size);
    std::vector<float> scales(n);
    for (int8_t& value : activations) value = static_cast<int8_t>(random());
    for (int8_t& value : weight) value = static_cast<int8_t>(random());
    for (float& scale : scales) scale = 1e-5F * static_cast<float>(10 + random() % 90);

    std::vector<aclFloat16> result(m * n);
    aclTensor* x1 = upload(activations, {m, k}, ACL_INT8);
    aclTensor* x2 = upload(weight, weight_shape, ACL_INT8);
    aclTensor* scale = upload(scales, {n}, ACL_FLOAT);
    aclTensor* scale_words = upload(std::vector<uint64_t>(n), {n}, ACL_UINT64);
    aclTensor* out = upload(result, {m, n}, ACL_FLOAT16);

    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    check(aclnnTransMatmulWeightGetWorkspaceSize(x2, &size, &executor));
    check(aclnnTransMatmulWeight(allocate(size), size, executor, stream));
    check(aclnnTransQuantParamV2GetWorkspaceSize(scale, nullptr, scale_words, &size, &executor));
    check(aclnnTransQuantParamV2(allocate(size), size, executor, stream));

    aclrtEvent start = nullptr;
    aclrtEvent end = nullptr;
    check(aclrtCreateEvent(&start));
    check(aclrtCreateEvent(&end));
    check(aclnnQuantMatmulWeightNzGetWorkspaceSize(x1, x2, nullptr, scale_words, nullptr, nullptr, nullptr, nullptr,
                                                   nullptr, false, true, 0, out, &size, &executor));
    check(aclrtRecordEvent(start, stream));
    check(aclnnQuantMatmulWeightNz(allocate(size), size, executor, stream));
    check(aclrtRecordEvent(end, stream));
    check(aclrtSynchronizeStream(stream));

    float milliseconds = 0;
    void* out_memory = nullptr;
    check(aclrtEventElapsedTime(&milliseconds, start, end));
    check(aclGetRawTensorAddr(out, &out_memory));
    check(aclrtMemcpy(result.data(), 2 * result.size(), out_memory, 2 * result.size(), ACL_MEMCPY_DEVICE_TO_HOST));

    // The device cuts each scale to 19 bits and rounds to float16, which together lose up to 0.15%.
    int wrong = 0;
    for (int64_t i = 0; i < m * n; ++i) {
        int32_t sum = 0;
        for (int64_t j = 0; j < k; ++j) sum += activations[i / n * k + j] * weight[i % n * k + j];
        const float exact = static_cast<float>(sum) * scales[i % n];
        if (std::fabs(aclFloat16ToFloat(result[i]) - exact) > 0.0015F * std::fabs(exact)) ++wrong;
    }
    std::printf("%s: %.1f us, %d of %d outputs wrong\n", aclrtGetSocName(), 1e3 * milliseconds, wrong,
                static_cast<int>(m * n));

    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(0));
    check(aclFinalize());
    return wrong == 0 ? 0 : 1;
}
