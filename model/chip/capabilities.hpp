// What a chip's cores can do. Code that serves every chip asks for these, and not for the chip's family.
#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/pipe.hpp"

namespace cubesim {

struct Capabilities {
    bool has_vector_cores = false;  ///< apart from its cube cores; otherwise each core holds both units
    bool has_fixpipe = false;       ///< otherwise sums leave L0C through the vector unit
    bool has_bias_table = false;    ///< otherwise the vector unit writes a bias into L0C
    bool has_cube_types = false;    ///< int4 and 16-bit floats; otherwise the cube is modelled only for int8
    bool has_nd2nz = false;
    bool has_transposing_load = false;
    bool has_byte_exact_copies = false;  ///< between global memory and UB; otherwise bursts are whole blocks
    bool has_l2_bypass = false;
    bool has_bfloat16 = false;
    bool has_int4 = false;
    bool has_int64_casts = false;
    bool has_int16_float_casts = false;  ///< straight between int16 and float32
    bool has_all_atomic_types = false;   ///< otherwise a store adds only int16, float16 and float32
    bool has_inf_nan_mode = false;       ///< otherwise a cast always saturates
};

constexpr Capabilities capabilities_of(Family family) {
    if (family == Family::atlas_310p) return {};
    return {.has_vector_cores = true,
            .has_fixpipe = true,
            .has_bias_table = true,
            .has_cube_types = true,
            .has_nd2nz = true,
            .has_transposing_load = true,
            .has_byte_exact_copies = true,
            .has_l2_bypass = true,
            .has_bfloat16 = true,
            .has_int4 = true,
            .has_int64_casts = true,
            .has_int16_float_casts = true,
            .has_all_atomic_types = true,
            .has_inf_nan_mode = true};
}

inline Capabilities capabilities_of(const Soc& soc) { return capabilities_of(soc.family); }

inline CoreKind core_with_cube(const Soc& soc) {
    return capabilities_of(soc).has_vector_cores ? CoreKind::cube : CoreKind::unified;
}
inline CoreKind core_with_vector_unit(const Soc& soc) {
    return capabilities_of(soc).has_vector_cores ? CoreKind::vector : CoreKind::unified;
}
inline Count cores_with_vector_unit(const Soc& soc) {
    return capabilities_of(soc).has_vector_cores ? soc.vector_cores : soc.cube_cores;
}

}  // namespace cubesim
