#include "model/host/float_pass.hpp"

#include <array>

#include "model/host/avx2.hpp"
#include "model/host/prefetcher.hpp"

namespace cubesim {
namespace {

// One register of each of the host's instruction sets. A template argument would lose the size of such a type, and
// GCC 12 takes many steps to change the width of its lanes.
struct Register128 {
    using Floats [[gnu::vector_size(16)]] = float;
    using Integers [[gnu::vector_size(16)]] = std::int32_t;
    using Bits [[gnu::vector_size(16)]] = std::uint32_t;
    using Halves [[gnu::vector_size(8)]] = std::uint16_t;

    static void extend(Bits& bits, const Halves& halves) { bits = __builtin_convertvector(halves, Bits); }
    static void shorten(Halves& halves, const Bits& bits) { halves = __builtin_convertvector(bits, Halves); }
};

#ifdef __x86_64__
struct Register256 {
    using Floats [[gnu::vector_size(32)]] = float;
    using Integers [[gnu::vector_size(32)]] = std::int32_t;
    using Bits [[gnu::vector_size(32)]] = std::uint32_t;
    using Halves [[gnu::vector_size(16)]] = long long;

    [[CUBESIM_AVX2]] static void extend(Bits& bits, const Halves& halves) {
        bits = reinterpret_cast<Bits>(_mm256_cvtepu16_epi32(halves));
    }
    [[CUBESIM_AVX2]] static void shorten(Halves& halves, const Bits& bits) {
        const auto both = reinterpret_cast<__m256i>(bits);
        halves = _mm_packus_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    }
};

struct Register512 {
    using Floats [[gnu::vector_size(64)]] = float;
    using Integers [[gnu::vector_size(64)]] = std::int32_t;
    using Bits [[gnu::vector_size(64)]] = std::uint32_t;
    using Halves [[gnu::vector_size(32)]] = std::uint16_t;

    [[CUBESIM_AVX512]] static void extend(Bits& bits, const Halves& halves) {
        bits = reinterpret_cast<Bits>(_mm512_maskz_cvtepu16_epi32(UINT16_MAX, reinterpret_cast<__m256i>(halves)));
    }
    [[CUBESIM_AVX512]] static void shorten(Halves& halves, const Bits& bits) {
        halves = __builtin_convertvector(bits, Halves);
    }
};
#endif

/// Where a row of an operand starts. A repeated block is written out as far as a group of lanes reads.
struct PassRow {
    [[gnu::always_inline]] void open(const PassRows& rows, Count row) {
        start = rows.start + row * rows.pitch;
        lane_mask = rows.is_repeated ? 0 : -1;
        if (!rows.is_repeated) return;
        const auto block = load<std::array<float, floats_per_block>>(start);
        for (Count i = 0; i < blocks_per_repeat; ++i) store(repeated.data(), i, block);
        start = repeated.data();
    }
    const std::byte* at(Elements lane, Bytes size) const { return start + (lane & lane_mask) * size; }

    alignas(64) std::array<std::byte, repeat_bytes> repeated;
    const std::byte* start;
    Elements lane_mask;
};

/// `Lanes` lanes in registers. Clang compiles a function for the host's instruction set only if it is forced inline.
template <class Register, Elements Lanes>
class LaneGroup {
public:
    [[gnu::always_inline]] void widen(const std::byte* src, DType from) {
        const auto take = [](Floats& value, const Floats& given) { value = given; };
        if (from == DType::int32) return with_each<Integers>(src, take);
        from == DType::bfloat16 ? with_each<Halves>(src, take) : with_each<Floats>(src, take);
    }

    [[gnu::always_inline]] void apply(const FloatTerm& term, const PassRow& row, Elements lane) {
        term.is_bfloat16 ? apply<Halves>(term.operation, row.at(lane, 2))
                         : apply<Floats>(term.operation, row.at(lane, float_bytes));
    }

    // NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself

    /// NaN stays NaN in every step, so its bits can wait until here.
    [[gnu::always_inline]] void store_floats(std::byte* dst, bool was_computed) {
#pragma GCC unroll 16
        for (int i = 0; i < count; ++i) {
            auto bits = reinterpret_cast<Bits>(values_[i]);
            if (was_computed) bits = values_[i] == values_[i] ? bits : ~binary32::sign_bit;
            std::memcpy(dst + i * sizeof bits, &bits, sizeof bits);
        }
    }

    /// As BFloat16::round().
    [[gnu::always_inline]] void store_bfloat16(std::byte* dst, OverflowMode mode) {
        constexpr float largest = BFloat16::widen(BFloat16::largest);
#pragma GCC unroll 16
        for (int i = 0; i < count; ++i) {
            Floats value = values_[i];
            if (mode == OverflowMode::saturate) {
                value = value == value ? value : 0;
                value = value > largest ? largest : value;
                value = value < -largest ? -largest : value;
            }
            const auto bits = reinterpret_cast<Bits>(value);
            const Bits rounded = value == value ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : BFloat16::device_nan;
            Halves halves;
            Register::shorten(halves, rounded);
            std::memcpy(dst + i * sizeof halves, &halves, sizeof halves);
        }
    }

    // NOLINTEND(misc-redundant-expression)

private:
    using Floats = typename Register::Floats;
    using Integers = typename Register::Integers;
    using Bits = typename Register::Bits;
    using Halves = typename Register::Halves;
    static constexpr int count = Lanes * float_bytes / sizeof(Floats);

    template <class Operand>
    [[gnu::always_inline]] void apply(FloatOperation operation, const std::byte* operand) {
        using enum FloatOperation;
        if (operation == multiply) return with_each<Operand>(operand, [](Floats& a, const Floats& b) { a *= b; });
        if (operation == add) return with_each<Operand>(operand, [](Floats& a, const Floats& b) { a += b; });
        if (operation == divide) return with_each<Operand>(operand, [](Floats& a, const Floats& b) { a /= b; });
        with_each<Operand>(operand, [](Floats& a, const Floats& b) { a -= b; });
    }

    /// Combines each register with the next of these, as floats.
    template <class Operand>
    [[gnu::always_inline]] void with_each(const std::byte* operands, auto combine) {
#pragma GCC unroll 16
        for (int i = 0; i < count; ++i) {
            Operand operand;
            std::memcpy(&operand, operands + i * sizeof operand, sizeof operand);
            if constexpr (sizeof operand < sizeof(Floats)) {
                Bits bits;
                Register::extend(bits, operand);
                combine(values_[i], reinterpret_cast<Floats>(bits << 16));
            } else {
                combine(values_[i], __builtin_convertvector(operand, Floats));
            }
        }
    }

    Floats values_[count] = {};  // NOLINT(*-avoid-c-arrays)
};

using PassOperands = std::array<PassRow, max_float_pass_terms + 1>;

template <class Register, Elements Lanes>
[[gnu::always_inline]] inline void run_group(const FloatPass& pass, const PassOperands& operands, std::byte* dst,
                                             Elements lane, OverflowMode mode) {
    // The rows of an output lie too far apart for the host to foresee.
    const Bytes size = pass.to == DType::bfloat16 ? 2 : float_bytes;
    for (Elements ahead = 0; pass.rows > 1 && ahead < Lanes; ahead += Lanes / 2)
        prefetch_line(reinterpret_cast<std::intptr_t>(dst + (lane + ahead) * size) + 3 * pass.dst.pitch);
    LaneGroup<Register, Lanes> group;
    group.widen(operands[0].at(lane, pass.from == DType::bfloat16 ? 2 : float_bytes), pass.from);
    for (const PassRow* operand = &operands[1]; const FloatTerm& term : pass.terms) group.apply(term, *operand++, lane);
    pass.to == DType::bfloat16 ? group.store_bfloat16(dst + lane * 2, mode)
                               : group.store_floats(dst + lane * float_bytes, !pass.terms.empty());
}

template <class Register, OverflowMode Mode>
[[gnu::always_inline]] inline void run_rows(const FloatPass pass) {
    PassOperands operands;
    for (Count row = 0; row < pass.rows; ++row) {
        operands[0].open(pass.source, row);
        for (PassRow* operand = &operands[1]; const FloatTerm& term : pass.terms) {
            if (row == 0 || term.operand.pitch != 0) operand->open(term.operand, row);
            ++operand;
        }
        std::byte* dst = pass.dst.start + row * pass.dst.pitch;
        Elements lane = 0;
        for (; lane + vector_lanes <= pass.lanes; lane += vector_lanes)
            run_group<Register, vector_lanes>(pass, operands, dst, lane, Mode);
        for (; lane < pass.lanes; lane += float_pass_lanes)
            run_group<Register, float_pass_lanes>(pass, operands, dst, lane, Mode);
    }
}

template <OverflowMode Mode>
void run_in_mode([[maybe_unused]] HostIsa isa, const FloatPass& pass) {
#ifdef __x86_64__
    if (isa == HostIsa::avx512_vnni) return detail::with_avx512([&] { run_rows<Register512, Mode>(pass); });
    if (isa == HostIsa::avx2) return detail::with_avx2([&] { run_rows<Register256, Mode>(pass); });
#endif
    run_rows<Register128, Mode>(pass);
}

}  // namespace

void run_float_pass(HostIsa isa, const FloatPass& pass, OverflowMode mode) {
    mode == OverflowMode::saturate ? run_in_mode<OverflowMode::saturate>(isa, pass)
                                   : run_in_mode<OverflowMode::inf_nan>(isa, pass);
}

}  // namespace cubesim
