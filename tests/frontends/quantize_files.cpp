// Quantizes the float16 rows of x.bin through the C API, dynamically and statically: ./program M K
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_ascend_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant_v2.h"

namespace {

void must(int status) {
    if (status != 0) std::exit(1);
}

struct OnDevice {
    OnDevice(const std::vector<int64_t>& shape, aclDataType type) : bytes(aclDataTypeSize(type), '\0') {
        for (const int64_t size : shape) bytes.resize(bytes.size() * size);
        must(aclrtMalloc(&memory, bytes.size(), ACL_MEM_MALLOC_HUGE_FIRST));
        tensor = aclCreateTensor(shape.data(), shape.size(), type, nullptr, 0, ACL_FORMAT_ND, shape.data(),
                                 shape.size(), memory);
    }

    aclTensor* loaded(const char* file) {
        std::ifstream(file, std::ios::binary).read(&bytes.front(), bytes.size());
        must(aclrtMemcpy(memory, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE));
        return tensor;
    }

    void save(const char* file) {
        must(aclrtSynchronizeDevice());
        must(aclrtMemcpy(&bytes.front(), bytes.size(), memory, bytes.size(), ACL_MEMCPY_DEVICE_TO_HOST));
        std::ofstream(file, std::ios::binary) << bytes;
    }

    std::string bytes;
    void* memory = nullptr;
    aclTensor* tensor = nullptr;
};

}  // namespace

int main(int /*argc*/, char** argv) {
    const int64_t m = std::stoll(argv[1]);
    const int64_t k = std::stoll(argv[2]);
    must(aclInit(nullptr));
    must(aclrtSetDevice(0));
    OnDevice x({m, k}, ACL_FLOAT16);
    OnDevice scale({k}, ACL_FLOAT16);
    OnDevice offset({k}, ACL_FLOAT16);
    OnDevice y({m, k}, ACL_INT8);
    OnDevice row_scales({m}, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;

    must(aclnnDynamicQuantV2GetWorkspaceSize(x.loaded("x.bin"), nullptr, nullptr, ACL_INT8, y.tensor, row_scales.tensor,
                                             nullptr, &size, &executor));
    must(aclnnDynamicQuantV2(nullptr, size, executor, nullptr));
    y.save("dynamic.bin");
    row_scales.save("scales.bin");

    must(aclnnAscendQuantV3GetWorkspaceSize(x.tensor, scale.loaded("scale.bin"), offset.loaded("offset.bin"), false,
                                            "round", ACL_INT8, -1, y.tensor, &size, &executor));
    must(aclnnAscendQuantV3(nullptr, size, executor, nullptr));
    y.save("static.bin");
    return aclFinalize();
}
