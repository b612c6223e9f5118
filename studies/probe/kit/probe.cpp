// Runs the calls in cases.txt on an Ascend device. It needs only CANN; run.sh has the build line.
//   ./probe values       writes each call's output to results/
//   ./probe timing [N]   launches each timed shape N times, for a profiler to watch
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_quantize.h"

// An older CANN lacks the first two, and cubesim's own libraries the last. Their cases are then marked as absent.
#if __has_include("aclnnop/aclnn_dequant_swiglu_quant.h")
#include "aclnnop/aclnn_dequant_swiglu_quant.h"
#define HAS_SWIGLU
#endif
#if __has_include("aclnnop/aclnn_add_rms_norm_quant_v2.h")
#include "aclnnop/aclnn_add_rms_norm_quant_v2.h"
#define HAS_NORM
#endif
#if __has_include("aclnnop/aclnn_matmul.h")
#include "aclnnop/aclnn_matmul.h"
#define HAS_FLOAT_MATMUL
#endif

namespace {

using Shape = std::vector<int64_t>;

struct Case {
    std::string kind, name;
    int64_t m = 0, k = 0, n = 0;
    bool transposed = false;
    std::string scale_type;
    bool per_token = false;
    std::string bias_type, out_type, x_type, assumption;

    bool is_matmul() const { return kind == "values" || kind == "timing"; }
    bool is_timed() const { return kind == "timing"; }
    std::string input(const char* role) const { return is_timed() ? "" : "inputs/" + name + "." + role + ".bin"; }
};

bool read_case(std::istream& list, Case& c) {
    list >> c.kind >> c.name >> c.m >> c.k;
    if (c.is_matmul()) {
        list >> c.n >> c.transposed >> c.scale_type >> c.per_token >> c.bias_type >> c.out_type;
    } else {
        list >> c.x_type;
    }
    return static_cast<bool>(std::getline(list, c.assumption));
}

void check(int status, const char* call) {
    if (status == 0) return;
    const char* message = aclGetRecentErrMsg();
    throw std::runtime_error(std::string(call) + " gave " + std::to_string(status) + ": " +
                             (message != nullptr ? message : ""));
}

void write_file(const std::string& path, const std::string& bytes) {
    std::ofstream file(path, std::ios::binary);
    if (!(file << bytes << std::flush)) throw std::runtime_error("cannot write " + path);
}

class DeviceTensor {
public:
    /// Without a file, every byte is 0x3C: a harmless number in every type.
    DeviceTensor(const Shape& view, const Shape& storage, const std::string& type, const std::string& file) {
        static const std::map<std::string, aclDataType> types = {{"int8", ACL_INT8},     {"int32", ACL_INT32},
                                                                 {"uint64", ACL_UINT64}, {"float16", ACL_FLOAT16},
                                                                 {"bfloat16", ACL_BF16}, {"float32", ACL_FLOAT}};
        if (type == "none") return;
        size_ = aclDataTypeSize(types.at(type));
        for (const int64_t side : storage) size_ *= side;
        std::string bytes(size_, '\x3C');
        if (!file.empty() && !std::ifstream(file, std::ios::binary).read(&bytes[0], size_))
            throw std::runtime_error("cannot read " + file);
        check(aclrtMalloc(&memory_, size_, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        check(aclrtMemcpy(memory_, size_, bytes.data(), size_, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
        const Shape strides = view.size() == 2 ? Shape{view[1], 1} : Shape{1};
        tensor = aclCreateTensor(view.data(), view.size(), types.at(type), strides.data(), 0,
                                 storage.size() == 4 ? ACL_FORMAT_FRACTAL_NZ : ACL_FORMAT_ND, storage.data(),
                                 storage.size(), memory_);
    }
    DeviceTensor(const DeviceTensor&) = delete;
    ~DeviceTensor() {
        aclDestroyTensor(tensor);
        if (memory_ != nullptr) aclrtFree(memory_);
    }

    void* memory() const { return memory_; }
    std::string download() const {
        std::string bytes(size_, '\0');
        check(aclrtMemcpy(&bytes[0], size_, memory_, size_, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
        return bytes;
    }

    aclTensor* tensor = nullptr;

private:
    void* memory_ = nullptr;
    size_t size_ = 0;
};

typedef aclnnStatus (*SecondPhase)(void*, uint64_t, aclOpExecutor*, aclrtStream);

/// What a first phase fills in.
struct Planned {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;

    void launch(SecondPhase second_phase, aclrtStream stream) const {
        const Shape bytes{static_cast<int64_t>(size)};
        const DeviceTensor workspace(bytes, bytes, size > 0 ? "int8" : "none", "");
        check(second_phase(workspace.memory(), size, executor, stream), "the second phase");
        check(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");
    }
};

std::string run_matmul(const Case& c, int launches, aclrtStream stream) {
    const Shape weight = c.transposed ? Shape{c.n, c.k} : Shape{c.k, c.n};
    const DeviceTensor x1({c.m, c.k}, {c.m, c.k}, "int8", c.input("x1"));
    const DeviceTensor x2(weight, {(weight[1] + 31) / 32, (weight[0] + 15) / 16, 16, 32}, "int8", c.input("x2"));
    const DeviceTensor x2_scale({c.n}, {c.n}, c.scale_type, c.input("x2_scale"));
    const DeviceTensor x1_scale({c.m}, {c.m}, c.per_token ? "float32" : "none", c.input("x1_scale"));
    const DeviceTensor bias({c.n}, {c.n}, c.bias_type, c.input("bias"));
    const DeviceTensor out({c.m, c.n}, {c.m, c.n}, c.out_type, "");
    for (int launch = 0; launch < launches; ++launch) {
        Planned plan;
        check(aclnnQuantMatmulWeightNzGetWorkspaceSize(x1.tensor, x2.tensor, x1_scale.tensor, x2_scale.tensor, nullptr,
                                                       nullptr, nullptr, nullptr, bias.tensor, false, c.transposed, 0,
                                                       out.tensor, &plan.size, &plan.executor),
              "aclnnQuantMatmulWeightNzGetWorkspaceSize");
        plan.launch(aclnnQuantMatmulWeightNz, stream);
    }
    return c.is_timed() ? "" : out.download();
}

std::string run_quantizer(const Case& c, aclrtStream stream) {
    const DeviceTensor x({c.m, c.k}, {c.m, c.k}, c.x_type, c.input("x"));
    const DeviceTensor y({c.m, c.k}, {c.m, c.k}, "int8", "");
    Planned plan;
    if (c.kind == "dynamic_quant") {
        const DeviceTensor scale({c.m}, {c.m}, "float32", "");
        check(aclnnDynamicQuantGetWorkspaceSize(x.tensor, nullptr, y.tensor, scale.tensor, &plan.size, &plan.executor),
              "aclnnDynamicQuantGetWorkspaceSize");
        plan.launch(aclnnDynamicQuant, stream);
    } else {
        const DeviceTensor scales({c.k}, {c.k}, c.x_type, c.input("scale"));
        const DeviceTensor zero_points({c.k}, {c.k}, "int32", c.input("offset"));
        check(aclnnQuantizeGetWorkspaceSize(x.tensor, scales.tensor, zero_points.tensor, ACL_INT8, 1, y.tensor,
                                            &plan.size, &plan.executor),
              "aclnnQuantizeGetWorkspaceSize");
        plan.launch(aclnnQuantize, stream);
    }
    return y.download();
}

#ifdef HAS_SWIGLU
std::string run_swiglu(const Case& c, aclrtStream stream) {
    const DeviceTensor x({c.m, c.k}, {c.m, c.k}, c.x_type, c.input("x"));
    const DeviceTensor y({c.m, c.k / 2}, {c.m, c.k / 2}, "int8", "");
    const DeviceTensor scale({c.m}, {c.m}, "float32", "");
    char mode[] = "dynamic";
    Planned plan;
    check(aclnnDequantSwigluQuantGetWorkspaceSize(x.tensor, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, true,
                                                  mode, y.tensor, scale.tensor, &plan.size, &plan.executor),
          "aclnnDequantSwigluQuantGetWorkspaceSize");
    plan.launch(aclnnDequantSwigluQuant, stream);
    return scale.download();
}
#endif

#ifdef HAS_NORM
std::string run_norm(const Case& c, aclrtStream stream) {
    const Shape matrix{c.m, c.k}, row{c.k};
    const DeviceTensor x(matrix, matrix, c.x_type, c.input("x")),
        residual(matrix, matrix, c.x_type, c.input("residual"));
    const DeviceTensor gamma(row, row, c.x_type, c.input("gamma")), beta(row, row, c.x_type, c.input("beta"));
    const DeviceTensor scale(row, row, c.x_type, c.input("scale")), offset(row, row, c.x_type, c.input("offset"));
    const DeviceTensor y(matrix, matrix, "int8", ""), unused(matrix, matrix, "int8", ""),
        sum(matrix, matrix, c.x_type, "");
    Planned plan;
    check(aclnnAddRmsNormQuantV2GetWorkspaceSize(x.tensor, residual.tensor, gamma.tensor, scale.tensor, nullptr,
                                                 offset.tensor, nullptr, beta.tensor, -1, 1e-6, true, y.tensor,
                                                 unused.tensor, sum.tensor, nullptr, &plan.size, &plan.executor),
          "aclnnAddRmsNormQuantV2GetWorkspaceSize");
    plan.launch(aclnnAddRmsNormQuantV2, stream);
    return y.download();
}
#endif

#ifdef HAS_FLOAT_MATMUL
std::string run_float_matmul(const Case& c, aclrtStream stream) {
    const DeviceTensor x1({c.m, c.k}, {c.m, c.k}, c.x_type, c.input("x1"));
    const DeviceTensor x2({c.k, c.m}, {c.k, c.m}, c.x_type, c.input("x2"));
    const DeviceTensor out({c.m, c.m}, {c.m, c.m}, c.x_type, "");
    const int8_t keep_dtype = 0;
    Planned plan;
    check(aclnnMatmulGetWorkspaceSize(x1.tensor, x2.tensor, out.tensor, keep_dtype, &plan.size, &plan.executor),
          "aclnnMatmulGetWorkspaceSize");
    plan.launch(aclnnMatmul, stream);
    return out.download();
}
#endif

/// Empty if the library lacks the operator.
std::string run_case(const Case& c, int launches, aclrtStream stream) {
    if (c.is_matmul()) return run_matmul(c, launches, stream);
    if (c.kind == "dynamic_quant" || c.kind == "divisions") return run_quantizer(c, stream);
#ifdef HAS_SWIGLU
    if (c.kind == "swiglu") return run_swiglu(c, stream);
#endif
#ifdef HAS_NORM
    if (c.kind == "norm") return run_norm(c, stream);
#endif
#ifdef HAS_FLOAT_MATMUL
    if (c.kind == "float_matmul") return run_float_matmul(c, stream);
#endif
    return "";
}

void run_all(bool timed, int launches) {
    std::ifstream list("cases.txt");
    std::string heading;
    if (!std::getline(list, heading))
        throw std::runtime_error("cannot read cases.txt: run the probe in its own folder");
    aclrtStream stream = nullptr;
    check(aclInit(nullptr), "aclInit");
    check(aclrtSetDevice(0), "aclrtSetDevice");
    check(aclrtCreateStream(&stream), "aclrtCreateStream");
    write_file("results/soc.txt", aclrtGetSocName());
    for (Case c; read_case(list, c);) {
        try {
            if (c.is_timed() != timed) continue;
            const std::string output = run_case(c, launches, stream);
            if (!timed) write_file("results/" + c.name + (output.empty() ? ".absent" : ".bin"), output);
        } catch (const std::exception& error) {  // a refusal is a finding too, and the other cases still count
            std::fprintf(stderr, "%s: %s\n", c.name.c_str(), error.what());
        }
    }
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);
    aclFinalize();
}

}  // namespace

int main(int argc, char** argv) {
    try {
        const bool timed = argc > 1 && std::string(argv[1]) == "timing";
        run_all(timed, !timed ? 1 : argc > 2 ? std::stoi(argv[2]) : 10);
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "probe: %s\n", error.what());
        return 1;
    }
}
