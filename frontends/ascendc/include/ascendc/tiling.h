// What the kernels of operator projects use to reach their tiling and workspace.
#pragma once

#include "detail.h"

#define REGISTER_TILING_DEFAULT(...) using CubesimDefaultTiling [[maybe_unused]] = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...)
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(CubesimDefaultTiling, name, pointer)
#define GET_TILING_DATA_WITH_STRUCT(Type, name, pointer) \
    Type name;                                           \
    ::cubesim::ascendc::detail::issue(::cubesim::ascendc::calls::ReadTiling{&name, pointer, sizeof(name)});
#define TILING_KEY_VAR (::cubesim::ascendc::tiling_key())
#define TILING_KEY_IS(key) (TILING_KEY_VAR == static_cast<uint64_t>(key))

namespace AscendC {

/// The vendor's libraries keep the first 16 MiB.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace + (16 << 20); }
inline void SetSysWorkspace(GM_ADDR /*workspace*/) {}

}  // namespace AscendC
