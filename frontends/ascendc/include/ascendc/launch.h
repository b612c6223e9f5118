// What `cubesim cc` turns `kernel<<<groups, nullptr, stream>>>(arguments)` into.
#pragma once

#include <typeinfo>

#include "calls.h"

namespace cubesim::ascendc {

/// A byte for each launch of this file, which `cubesim cc` sets afterwards if the kernel has work for this side.
constexpr uint64_t max_sites = 1024;
__attribute__((section(".cubesim_sites"), used)) static volatile char site_has_work[max_sites];

/// Each copy of the program makes its own known at start-up.
template <uint64_t site, class Body>
struct Entry {
    static void run(const void* body) { (*static_cast<const Body*>(body))(); }
    static inline const bool is_known =
        add_entry(g_coreType, {site, typeid(Body).name(), run, site_has_work[site % max_sites] != 0});
};

template <class Argument>
const void* pointer_in(const Argument& argument) {
    if constexpr (std::is_convertible_v<Argument, const void*>) return argument;
    return nullptr;
}

template <uint64_t site, class Kernel>
struct Launcher {
    Kernel kernel;
    uint32_t groups;
    void* stream;

    template <class... Arguments>
    __attribute__((always_inline)) void operator()(Arguments... arguments) const {
        const auto body = [kernel = kernel, arguments...] { kernel(arguments...); };
        const void* const pointers[] = {pointer_in(arguments)..., nullptr};
        static_cast<void>(&Entry<site, decltype(body)>::is_known);
        launch_kernel({site, typeid(body).name(), &body, pointers, sizeof...(arguments), groups, stream});
    }
};

template <uint64_t site, class Kernel, class Unused = int>
Launcher<site, Kernel> launch(Kernel kernel, uint32_t groups, Unused /*l2_control*/ = 0, void* stream = nullptr) {
    return {kernel, groups, stream};
}

/// `__mix__(cubes, vectors)`
template <int cubes, int vectors>
constexpr KernelMetaType mixed_type() {
    static_assert(cubes == 1 ? vectors >= 0 && vectors <= 2 : cubes == 0 && vectors == 1,
                  "__mix__ takes (1, 0), (1, 1), (1, 2) or (0, 1)");
    constexpr KernelMetaType with_cube[] = {KERNEL_TYPE_MIX_AIC_1_0, KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2};
    return cubes == 0 ? KERNEL_TYPE_MIX_AIV_1_0 : with_cube[vectors];
}

}  // namespace cubesim::ascendc

/// Chooses what TILING_KEY_IS compares with in this thread's later launches, as an operator's tiling function would.
extern "C" void cubesimSetTilingKey(uint64_t key);
