// The cube, the loads of its operands, and the way out of L0C.
#pragma once

#include "tensors.h"

namespace AscendC {

template <class T>
CUBESIM_API void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params) {
    cubesim_detail::issue(cubesim_calls::LoadFractals{dst.operand(), src.operand(), params});
}
template <class T>
CUBESIM_API void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params) {
    cubesim_detail::issue(cubesim_calls::LoadFractals{dst.operand(), src.operand(), params});
}
template <class T>
CUBESIM_API void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                       const LoadData2dTransposeParams& params) {
    cubesim_detail::issue(cubesim_calls::LoadTransposed{dst.operand(), src.operand(), params});
}

CUBESIM_API void SetFmatrix(uint16_t height, uint16_t width, const uint8_t pads[4], const FmatrixMode& side) {
    Load3DWindow map{{pads[0], pads[1], pads[2], pads[3]}, height, width};
    map.fMatrixCtrl = side == FmatrixMode::FMATRIX_RIGHT;
    cubesim_detail::issue(cubesim_calls::SetFeatureMap{map});
}
template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
CUBESIM_API void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params) {
    if (config.isSetFMatrix) cubesim_detail::issue(cubesim_calls::SetFeatureMap{params});
    cubesim_detail::issue(cubesim_calls::LoadWindow{dst.operand(), src.operand(), params});
}

template <class T, class U, class S>
CUBESIM_API void Mmad(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<S>& b,
                      const MmadParams& params) {
    cubesim_detail::issue(cubesim_calls::Multiply{c.operand(), a.operand(), b.operand(), {}, params});
}
template <class T, class U, class S, class V>
CUBESIM_API void Mmad(const LocalTensor<T>& c, const LocalTensor<U>& a, const LocalTensor<S>& b,
                      const LocalTensor<V>& bias, const MmadParams& params) {
    cubesim_detail::issue(cubesim_calls::Multiply{c.operand(), a.operand(), b.operand(), bias.operand(), params});
}

template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, class S = uint64_t>
CUBESIM_API void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& words,
                         const FixpipeParamsV220& params) {
    if (config.format == CO2Layout::NZ) cubesim_detail::not_modelled("Fixpipe with CFG_NZ");
    cubesim_detail::issue(cubesim_calls::WriteSums{dst.operand(), src.operand(), words.operand(), params});
}
template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR>
CUBESIM_API void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params) {
    Fixpipe<T, U, config>(dst, src, LocalTensor<uint64_t>(), params);
}
template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, class... Rest>
CUBESIM_API void Fixpipe(const LocalTensor<T>& /*dst*/, const LocalTensor<U>& /*src*/, const Rest&... /*rest*/) {
    cubesim_detail::not_modelled("Fixpipe into L1");
}

}  // namespace AscendC
