#include <algorithm>
#include <initializer_list>
#include <utility>

#include "kernels/quant_matmul/tilers/tiler_case.hpp"

namespace cubesim {
namespace {

bool k_n_among(const Problem& problem, std::initializer_list<std::pair<Elements, Elements>> layers) {
    return std::ranges::find(layers, std::pair{problem.k, problem.n}) != layers.end();
}

}  // namespace

bool on_limit_list(const TilerCase& problem) {
    const Elements m = problem.m;
    if (k_n_among(problem, {{8192, 5472}}) && m > 16) return true;
    if (problem.nz_weights() && !problem.bias_dtype && (m == 16 || m == 32) &&
        k_n_among(problem, {{1664, 6656}, {4480, 6656}})) {
        return true;
    }
    if (!problem.plain_nz() || problem.cores != 20) return false;
    if (m <= 512 && k_n_among(problem, {{8192, 7168}, {8192, 7392}, {3584, 8192}, {3696, 8192}})) return true;
    return problem.out_dtype == DType::int32 && !problem.bias_dtype && k_n_among(problem, {{29568, 8192}}) &&
           m % 256 == 0 && m <= 1024;
}

bool on_kn_list(const TilerCase& problem) {
    return k_n_among(problem, {{11264, 6912},
                               {11264, 1664},
                               {1408, 11264},
                               {6912, 11264},
                               {8192, 2560},
                               {2048, 8192},
                               {5504, 8192},
                               {8192, 11008}});
}

bool on_token_list(const TilerCase& problem) {
    return problem.m == 384 && k_n_among(problem, {{4096, 7168}}) && problem.cores == 24 && problem.plain_nz() &&
           problem.per_token && problem.out_dtype == DType::bfloat16 && !problem.bias_dtype;
}

bool on_fixed_block_list(const TilerCase& problem) {
    return k_n_among(problem, {{5504, 4096}, {2048, 4096}, {4384, 3760}});
}

}  // namespace cubesim
