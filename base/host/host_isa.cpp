#include "base/host/host_isa.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::string_view, 3> host_isa_names{"portable", "avx2", "avx512_vnni"};

HostIsa processor_isa() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
        return HostIsa::avx512_vnni;
    }
    if (__builtin_cpu_supports("avx2")) return HostIsa::avx2;
#endif
    return HostIsa::portable;
}

}  // namespace

std::string_view name_of(HostIsa isa) { return host_isa_names.at(static_cast<std::size_t>(isa)); }

HostIsa best_host_isa() {
    const char* wanted = std::getenv("CUBESIM_HOST_ISA");
    if (wanted == nullptr || *wanted == '\0') return processor_isa();
    const auto* found = std::ranges::find(host_isa_names, lower_case(wanted));
    if (found == host_isa_names.end()) throw InputError("CUBESIM_HOST_ISA must be portable, avx2 or avx512_vnni");
    return std::min(processor_isa(), static_cast<HostIsa>(found - host_isa_names.begin()));
}

}  // namespace cubesim
