#include "kernels/limits.hpp"

#include "kernels/call.hpp"

namespace cubesim {

void require_within_limits(const CallSize& size) {
    constexpr Elements max_lines = 1 << 24;
    constexpr Elements max_k = 1 << 20;
    constexpr double max_macs = 1e15;
    if (size.rows > max_lines || size.n > max_lines || size.k > max_k)
        throw BeyondLimit(fmt::format("batch x m and n may be at most {}, and k at most {}", max_lines, max_k));
    const double macs = size.rows * static_cast<double>(size.k) * static_cast<double>(size.n);
    if (macs > max_macs)
        throw BeyondLimit(
            fmt::format("the problem has {:.3g} multiply-adds, and at most {:g} are taken", macs, max_macs));
}

void require_fits_memory(Bytes tensor_bytes, const Soc& soc) {
    require_valid(tensor_bytes <= soc.memory_bytes, "cubesim's limit", "the tensors take {} bytes, but {} has {}",
                  tensor_bytes, soc.name, soc.memory_bytes);
}

}  // namespace cubesim
