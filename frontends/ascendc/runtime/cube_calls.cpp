// LoadData, Mmad and Fixpipe, as instructions.
#include <algorithm>

#include "frontends/ascendc/runtime/core.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim::ascendc {
namespace {

Bytes offset_in(Space space, Core& core, const calls::Operand& operand, std::string_view name) {
    const Address address = core.address_of(operand);
    if (address.space != space)
        throw ProgramError("{} must be in {}, but is in {}", name, name_of(space), name_of(address.space));
    return address.offset;
}

/// A transposing load cares only for the width of the elements.
DType transposed_elements(const calls::Operand& operand) {
    switch (row_of(dtype_of(operand)).bits) {
        case 4: return DType::int4;
        case 8: return DType::int8;
        case 16: return DType::float16;
        default: throw NotModelled("a transposing load of {}", name_of(dtype_of(operand)));
    }
}

/// `params` is either kind of 2D load's.
void load_fractals(Core& core, const auto& call, Load2d load) {
    const auto& [dst, src, params] = call;
    if (src.memory == AscendC::Hardware::GM) throw NotModelled("LoadData from global memory");
    if (params.addrMode != 0) throw NotModelled("LoadData with an addrMode");
    load.dst = core.address_of(dst);
    load.src = offset_in(Space::l1, core, src, "the source of LoadData") +
               params.startIndex * load.fractals_per_repeat() * fractal_bytes;
    load.repeat = params.repeatTimes;
    load.src_stride = params.srcStride;
    load.gap = params.dstGap;
    core.emit(load);
}

bool is_convolution(const AscendC::Load3DWindow& map, const AscendC::Load3DWindow& window) {
    const std::array steps{window.strideW, window.strideH,         window.filterW,
                           window.filterH, window.dilationFilterW, window.dilationFilterH};
    // The vendor's own matmuls put 255 rows of padding below the matrix, and never read them.
    return std::ranges::any_of(steps, [](std::uint8_t step) { return step > 1; }) || map.padList[0] != 0 ||
           map.padList[1] != 0 || map.padList[2] != 0 || window.enSmallK || window.filterSizeW || window.filterSizeH;
}

UnitFlag unit_flag_of(std::uint8_t value) {
    if (value == 1 || value > 3) throw ProgramError("unitFlag must be 0, 2 or 3, and not {}", value);
    return static_cast<UnitFlag>(value);
}

Conversion conversion_for(const calls::WriteSums& call) {
    const DType sums = dtype_of(call.src);
    const Conversion conversion = [&]() -> Conversion {
        switch (call.params.quantPre) {
            case NoQuant: return {sums, false, sums == DType::float32};
            case F322F16: return {DType::float16, false, true};
            case F322BF16: return {DType::bfloat16, false, true};
            case DEQF16: return {DType::float16, false};
            case VDEQF16: return {DType::float16, true};
            case REQ8: return {DType::int8, false};
            case VREQ8: return {DType::int8, true};
            default: throw NotModelled("Fixpipe that quantizes float sums");
        }
    }();
    const DType takes = conversion.from_floats ? DType::float32 : DType::int32;
    const DType target = dtype_of(call.dst) == DType::uint8 ? DType::int8 : dtype_of(call.dst);
    if (sums == takes && target == conversion.to) return conversion;
    throw ProgramError("this quantPre turns {} into {}, but Fixpipe's tensors are {} and {}", name_of(takes),
                       name_of(conversion.to), name_of(sums), name_of(dtype_of(call.dst)));
}

/// As many columns at a time as the fixpipe buffer has scale words for.
void write_by_words(Core& core, const Fixpipe& whole, Bytes words) {
    const Elements at_once = core.soc().fixpipe_buffer_bytes / scale_word_bytes;
    for (Elements first = 0; first < whole.n; first += at_once) {
        Fixpipe part = whole;
        part.n = std::min(at_once, whole.n - first);
        part.src += first * whole.height() * sum_bytes;
        part.dst.offset += bytes_for(first, whole.conversion.to);
        core.emit(LoadTable{Space::fixpipe_buffer, words + first * scale_word_bytes,
                            round_up(part.n * scale_word_bytes, fixpipe_buffer_unit)});
        core.barrier(Pipe::fixpipe);
        core.emit(part);
    }
}

}  // namespace

CUBESIM_HANDLE(calls::LoadFractals) {
    if (core.kind != CoreKind::cube || call.params.repeatTimes == 0) return 0;
    if (call.params.ifTranspose && row_of(dtype_of(call.src)).bits != 16)
        throw ProgramError("ifTranspose is for 16-bit types: load {} with LoadDataWithTranspose",
                           name_of(dtype_of(call.src)));
    load_fractals(core, call,
                  call.params.ifTranspose ? Load2d{.transpose = true, .elements = DType::float16} : Load2d{});
    return 0;
}

CUBESIM_HANDLE(calls::LoadTransposed) {
    if (core.kind != CoreKind::cube || call.params.repeatTimes == 0) return 0;
    const DType elements = transposed_elements(call.src);
    const Fractals pair_gap = elements == DType::float16 ? 0 : call.params.dstFracGap;
    load_fractals(core, call, {.pair_gap = pair_gap, .transpose = true, .elements = elements});
    return 0;
}

CUBESIM_HANDLE(calls::SetFeatureMap) {
    core.feature_maps[call.params.fMatrixCtrl ? 1 : 0] = call.params;
    return 0;
}

CUBESIM_HANDLE(calls::LoadWindow) {
    const auto& [dst, src, window] = call;
    if (core.kind != CoreKind::cube || window.mExtension == 0 || window.kExtension == 0) return 0;
    const auto& map = core.feature_maps[window.fMatrixCtrl ? 1 : 0];
    if (!map) throw ProgramError("this LoadData needs a feature map: call SetFmatrix first");
    if (is_convolution(*map, window)) throw NotModelled("LoadData for a convolution");
    const DType dtype = dtype_of(src);
    const Address target = core.address_of(dst);
    const Load3d load{.dst = target.offset,
                      .src = offset_in(Space::l1, core, src, "the source of LoadData"),
                      .height = Count{map->l1H} * map->l1W,
                      .first_row = window.mStartPt,
                      .first_column = bytes_for(window.kStartPt, dtype),
                      .rows = round_up(window.mExtension, fractal_rows),
                      .columns = round_up(bytes_for(window.kExtension, dtype), data_block_bytes),
                      .space = target.space,
                      .transpose = window.enTranspose && target.space == Space::l0a};
    if (load.transposes() && row_of(dtype).bits != 16)
        throw NotModelled("LoadData with LoadData3DParamsV2 that transposes {}", name_of(dtype));
    core.emit(load);
    return 0;
}

CUBESIM_HANDLE(calls::Multiply) {
    const auto& [c, a, b, bias, params] = call;
    if (core.kind != CoreKind::cube || params.m == 0 || params.n == 0 || params.k == 0) return 0;
    const DType operands = dtype_of(a);
    const bool is_modelled =
        operands == DType::int8 || operands == DType::int4 || (is_float(operands) && operands != DType::float32);
    if (!is_modelled || b.type != a.type || dtype_of(c) != (is_float(operands) ? DType::float32 : DType::int32))
        throw NotModelled("Mmad of {} by {} into {}", name_of(operands), name_of(dtype_of(b)), name_of(dtype_of(c)));
    const bool has_table = bias.memory == AscendC::Hardware::BIAS;
    const SumsFrom start = params.cmatrixInitVal && !params.isBias ? SumsFrom::zero
                           : params.cmatrixSource || has_table     ? SumsFrom::bias_table
                                                                   : SumsFrom::l0c;
    core.emit(Mmad{.c = offset_in(Space::l0c, core, c, "the result of Mmad"),
                   .a = offset_in(Space::l0a, core, a, "the left operand of Mmad"),
                   .b = offset_in(Space::l0b, core, b, "the right operand of Mmad"),
                   .m = params.m,
                   .n = params.n,
                   .k = params.k,
                   .start = start,
                   .unit_flag = unit_flag_of(params.unitFlag),
                   .operands = operands,
                   .bias = has_table && start == SumsFrom::bias_table ? core.address_of(bias).offset : 0});
    return 0;
}

CUBESIM_HANDLE(calls::WriteSums) {
    const auto& [dst, src, words, params] = call;
    if (core.kind != CoreKind::cube || params.mSize == 0 || params.nSize == 0 || params.ndNum == 0) return 0;
    if (params.isChannelSplit) throw NotModelled("Fixpipe with isChannelSplit");
    const Conversion conversion = conversion_for(call);
    if (core.atomic_add.value_or(conversion.to) != conversion.to)
        throw NotModelled("Fixpipe of {} under SetAtomicAdd of {}", name_of(conversion.to), name_of(*core.atomic_add));
    if (conversion.per_channel && words.memory != AscendC::Hardware::L1)
        throw ProgramError("with VDEQF16 or VREQ8, Fixpipe needs a tensor of scale words in L1");
    if (params.srcStride == 0 && params.nSize > fractal_rows) throw NotModelled("Fixpipe with a srcStride of 0");
    Fixpipe write{.dst = core.address_of(dst),
                  .src = offset_in(Space::l0c, core, src, "the source of Fixpipe"),
                  .m = params.mSize,
                  .n = params.nSize,
                  .pitch = bytes_for(params.dstStride, conversion.to),
                  .conversion = conversion,
                  .unit_flag = unit_flag_of(params.unitFlag),
                  .atomic = core.atomic_add.has_value(),
                  .relu = params.reluEn};
    if (params.srcStride != write.height() || write.src % sum_fractal_bytes != 0) write.src_height = params.srcStride;
    if (conversion.reads_register())
        core.emit(ScalarOp{ScalarOpcode::move, Register::scale, Scalar::of_bits(params.deqScalar)});
    if (!conversion.per_channel) core.barrier(Pipe::fixpipe);
    for (Count matrix = 0; matrix < params.ndNum; ++matrix) {
        conversion.per_channel ? write_by_words(core, write, core.address_of(words).offset) : core.emit(write);
        write.src += params.srcNdStride * sum_fractal_bytes;
        write.dst.offset += bytes_for(params.dstNdStride, conversion.to);
    }
    return 0;
}

}  // namespace cubesim::ascendc
