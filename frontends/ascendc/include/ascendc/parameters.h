// The API's enumerations and parameter structs, which the runtime reads too. Each field has the width that it has on a
// device, so that a stride that wraps there wraps here.
#pragma once

#include <cstdint>

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// clang-format off
enum QuantMode_t {
    NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8, VQF322F16_PRE,
};
enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_MAX,
};
// clang-format on

namespace AscendC {

constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

// clang-format off
enum class TPosition : int32_t {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, C2PIPE2GM = 15, MAX,
};
// clang-format on
using QuePosition = TPosition;

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

constexpr Hardware GetPhyType(TPosition position) {
    switch (position) {
        case TPosition::GM:
        case TPosition::CO2: return Hardware::GM;
        case TPosition::A1:
        case TPosition::B1:
        case TPosition::C1: return Hardware::L1;
        case TPosition::A2: return Hardware::L0A;
        case TPosition::B2: return Hardware::L0B;
        case TPosition::C2: return Hardware::BIAS;
        case TPosition::CO1: return Hardware::L0C;
        case TPosition::C2PIPE2GM: return Hardware::FIXBUF;
        case TPosition::MAX: return Hardware::MAX;
        default: return Hardware::UB;
    }
}

/// The high digit is the pipe that sets the flag, and the low one the pipe that waits.
#define CUBESIM_EVENT(from, to) from##_##to = (PIPE_##from << 4 | PIPE_##to)  // NOLINT(bugprone-macro-parentheses)
#define CUBESIM_EVENTS(from)                                                                           \
    CUBESIM_EVENT(from, S), CUBESIM_EVENT(from, V), CUBESIM_EVENT(from, M), CUBESIM_EVENT(from, MTE1), \
        CUBESIM_EVENT(from, MTE2), CUBESIM_EVENT(from, MTE3), CUBESIM_EVENT(from, FIX)
enum class HardEvent : uint8_t {
    CUBESIM_EVENTS(S),
    CUBESIM_EVENTS(V),
    CUBESIM_EVENTS(M),
    CUBESIM_EVENTS(MTE1),
    CUBESIM_EVENTS(MTE2),
    CUBESIM_EVENTS(MTE3),
    CUBESIM_EVENTS(FIX),
    MAX
};
#undef CUBESIM_EVENTS
#undef CUBESIM_EVENT

using TEventID = int8_t;

struct DataCopyParams {
    constexpr DataCopyParams() : DataCopyParams(1, 0, 0, 0) {}
    constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t src_gap, uint16_t dst_gap)
        : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap) {}

    uint16_t blockCount, blockLen;
    union {
        uint16_t srcStride, srcGap;
    };
    union {
        uint16_t dstStride, dstGap;
    };
};

struct DataCopyExtParams {
    DataCopyExtParams() = default;
    constexpr DataCopyExtParams(uint16_t count, uint32_t length, uint32_t src_gap, uint32_t dst_gap, uint32_t reserved)
        : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap), rsv(reserved) {}

    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
};

template <class T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    constexpr DataCopyPadExtParams(bool is_pad, uint8_t left, uint8_t right, T value)
        : isPad(is_pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
};

/// Its value is the bits of an element.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

struct Nd2NzParams {
    Nd2NzParams() = default;
    constexpr Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t src_matrix_stride,
                          uint16_t src_row_stride, uint16_t dst_strip_stride, uint16_t dst_row_stride,
                          uint16_t dst_matrix_stride)
        : ndNum(matrices),
          nValue(rows),
          dValue(columns),
          srcNdMatrixStride(src_matrix_stride),
          srcDValue(src_row_stride),
          dstNzC0Stride(dst_strip_stride),
          dstNzNStride(dst_row_stride),
          dstNzMatrixStride(dst_matrix_stride) {}

    uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

template <class T>
struct InitConstValueParams {
    InitConstValueParams() = default;
    constexpr InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}

    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
};

struct LoadData2DParams {
    LoadData2DParams() = default;
    constexpr LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t src_stride, uint8_t id, uint16_t dst_gap,
                               bool transposes, uint8_t mode)
        : startIndex(start),
          srcStride(src_stride),
          dstGap(dst_gap),
          repeatTimes(repeats),
          sid(id),
          addrMode(mode),
          ifTranspose(transposes) {}

    uint16_t startIndex = 0, srcStride = 0, dstGap = 0;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
    bool ifTranspose = false;
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
    LoadData2dTransposeParams() = default;
    constexpr LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t src_stride, uint16_t dst_gap,
                                        uint16_t fractal_gap, uint8_t mode = 0)
        : startIndex(start),
          srcStride(src_stride),
          dstGap(dst_gap),
          dstFracGap(fractal_gap),
          repeatTimes(repeats),
          addrMode(mode) {}

    uint16_t startIndex = 0, srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t repeatTimes = 0, addrMode = 0;
};

/// All of LoadData3DParamsV2 that does not depend on the type.
struct Load3DWindow {
    uint8_t padList[4] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

template <class T>
struct LoadData3DParamsV2 : Load3DWindow {
    LoadData3DParamsV2() = default;
    constexpr LoadData3DParamsV2(const uint8_t pads[4], uint16_t height, uint16_t width, uint16_t channels,
                                 uint16_t columns, uint16_t rows, uint16_t first_column, uint16_t first_row,
                                 uint8_t stride_w, uint8_t stride_h, uint8_t filter_w, uint8_t filter_h,
                                 uint8_t dilation_w, uint8_t dilation_h, bool transposes, bool small_k, T value,
                                 bool wide_filter = false, bool tall_filter = false, bool right_matrix = false)
        // clang-format off
        : Load3DWindow{{pads[0], pads[1], pads[2], pads[3]}, height, width, channels, columns, rows, first_column,
                       first_row, stride_w, stride_h, filter_w, filter_h, dilation_w, dilation_h, transposes, small_k,
                       wide_filter, tall_filter, right_matrix},
          padValue(value) {}
    // clang-format on

    T padValue = 0;
};

struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool matrix = true, bool padding = true)
        : isSetFMatrix(matrix), isSetPadding(padding) {}

    bool isSetFMatrix, isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct MmadParams {
    MmadParams() = default;
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t unit_flag, bool from_table,
                         bool from_zero, bool aligns_k = false, bool has_bias = false, bool no_gemv = false)
        : m(rows),
          n(columns),
          k(depth),
          unitFlag(unit_flag),
          cmatrixSource(from_table),
          cmatrixInitVal(from_zero),
          kDirectionAlign(aligns_k),
          isBias(has_bias),
          disableGemv(no_gemv) {}
    /// The form of the older samples. Taken for the one above, its zeros would turn cmatrixInitVal off.
    constexpr MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool has_bias, int32_t /*fmOffset*/,
                         bool /*enSsparse*/, bool /*enWinogradA*/, bool /*enWinogradB*/)
        : m(rows), n(columns), k(depth), isBias(has_bias) {}

    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false, isBias = false, disableGemv = false;
};

enum class CO2Layout : uint8_t { NZ, ROW_MAJOR };

struct FixpipeConfig {
    CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
    FixpipeParamsV220() = default;
    constexpr FixpipeParamsV220(uint16_t columns, uint16_t rows, uint16_t src_stride, uint32_t dst_stride, bool relu,
                                QuantMode_t mode = NoQuant, uint64_t word = 0, uint16_t matrices = 1,
                                uint16_t src_matrix_stride = 0, uint16_t dst_matrix_stride = 0, uint8_t unit_flag = 0,
                                bool splits_channels = false)
        : nSize(columns),
          mSize(rows),
          srcStride(src_stride),
          dstStride(dst_stride),
          reluEn(relu),
          quantPre(mode),
          deqScalar(word),
          ndNum(matrices),
          srcNdStride(src_matrix_stride),
          dstNdStride(dst_matrix_stride),
          unitFlag(unit_flag),
          isChannelSplit(splits_channels) {}

    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    bool reluEn = false;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
};

}  // namespace AscendC
