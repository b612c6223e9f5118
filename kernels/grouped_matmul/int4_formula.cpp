#include "kernels/grouped_matmul/int4_formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "base/numbers/elements.hpp"
#include "kernels/grouped_matmul/operator.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

constexpr Elements int4_strip = fractal_depth(DType::int4);

/// What the split leaves in a row of x.
std::vector<std::int32_t> after_split(const std::vector<std::int32_t>& x) {
    std::vector<std::int32_t> bytes(x.size());
    const auto packed = [](int even, int odd) { return static_cast<std::int8_t>((even & 15) | (odd & 15) << 4); };
    for (std::size_t i = 0; i < x.size() / 2; ++i) {
        bytes[i] = packed(x[2 * i] >> 4, x[2 * i + 1] >> 4);  // NOLINT(bugprone-signed-char-misuse): a number
        bytes[x.size() / 2 + i] = packed(x[2 * i] - 8, x[2 * i + 1] - 8);  // NOLINT(bugprone-signed-char-misuse)
    }
    return bytes;
}

}  // namespace

AssistedProduct::AssistedProduct(const GroupedProblem& problem, const GroupList& list, const Tensors& inputs)
    : problem_(problem), list_(list), inputs_(inputs) {}

AssistedProduct::Sums AssistedProduct::times_weight(const Sums& factors, Count expert, Elements columns) const {
    const Tensor& weight = inputs_[gm::x2];
    const Bytes row_bytes = problem_.n / 2;
    const std::byte* matrix = weight.bytes.data() + expert * problem_.k * row_bytes;
    const bool is_nz = weight.format == Format::nz;
    Sums sums(columns);
    vectorised(best_host_isa(), [&] {
        for (Elements first = 0; first < columns; first += int4_strip) {
            std::array<std::int32_t, data_block_bytes> even{};
            std::array<std::int32_t, data_block_bytes> odd{};
            for (Elements k = 0; k < problem_.k; ++k) {
                const std::byte* block =
                    matrix + (is_nz ? nz_offset(problem_.k, k, first / 2) : k * row_bytes + first / 2);
                const std::int32_t factor = factors[k];
#pragma omp simd
                for (Bytes j = 0; j < data_block_bytes; ++j) {
                    const std::int32_t both = load<std::uint8_t>(block, j) ^ 0x88;
                    even[j] += factor * ((both & 15) - 8);
                    odd[j] += factor * ((both >> 4) - 8);
                }
            }
            for (Elements j = 0; j < int4_strip; ++j) sums[first + j] = (j % 2 == 0 ? even : odd)[j / 2];
        }
    });
    return sums;
}

void AssistedProduct::take_row(Elements row, bool splits_twice) const {
    if (std::exchange(row_, {row, splits_twice}) == std::pair{row, splits_twice}) return;
    const auto* given = reinterpret_cast<const std::int8_t*>(inputs_[gm::x1].bytes.data()) + row * problem_.k;
    Sums x(given, given + problem_.k);
    if (splits_twice) x = after_split(x);
    Sums part(x.size());
    std::ranges::transform(x, part.begin(), [](std::int32_t value) { return value >> 4; });
    high_ = times_weight(part, list_.expert_of(row), problem_.n);
    std::ranges::transform(x, part.begin(), [](std::int32_t value) { return (value & 15) - 8; });
    low_ = times_weight(part, list_.expert_of(row), problem_.n);
}

float AssistedProduct::value(Elements row, Elements column, const AssistedArithmetic& arithmetic,
                             std::vector<Intermediate>* steps) const {
    using Assist = AssistedArithmetic::Assist;
    const auto step = [steps](std::string_view what, auto value) {
        if (steps != nullptr) steps->push_back({std::string(what), static_cast<double>(value)});
        return value;
    };
    take_row(row, arithmetic.splits_twice);
    const Elements channel = step("expert", list_.expert_of(row)) * problem_.n + column;
    const auto word = load<ScaleWord>(inputs_[gm::x2_scale].bytes.data(), channel);
    const auto converted = [&](std::string_view what, const Sums& sums) {
        const std::int32_t sum = step(what, sums[column ^ arithmetic.column_flip]);
        return step("scaled, as float16", Float16::widen(ScaleWord::to_float16(word.scaled(sum))));
    };
    const float high = converted("sum of high x weight", high_);
    const float low = converted("sum of low x weight", low_);
    const float sum = step("16 x the first + the second", high * 16 + low);

    if (arithmetic.assist == Assist::of_weight && !right_assist_) right_assist_ = right_assist();
    const Tensor& assists = arithmetic.assist == Assist::of_weight ? right_assist_ : inputs_[gm::bias];
    float assist = assists.as_float(arithmetic.assist == Assist::first_experts ? column : channel);
    if (arithmetic.assist == Assist::negated) assist = -assist;
    if (arithmetic.assist == Assist::none) assist = 0;
    const float assisted = sum + step("assist", assist);
    return step("their sum times that", assisted * step("token scale", inputs_[gm::x1_scale].as_float(row)));
}

/// Quantizers take the whole float32 of the scale, of which the fixpipe uses 19 bits.
float AssistedProduct::assist_from(std::int32_t column_sum, Elements channel) const {
    return 8 * static_cast<float>(column_sum) * load<float>(inputs_[gm::x2_scale].bytes.data(), 2 * channel);
}

Tensor AssistedProduct::right_assist() const {
    Tensor assist = Tensor::allocate({problem_.experts, problem_.n}, DType::float32);
    std::ranges::fill(assist.bytes, std::byte{});
    for (const auto& [expert, rows] : list_.groups) {
        if (rows.size == 0) continue;
        for (Elements channel = expert * problem_.n;
             const std::int32_t sum : times_weight(Sums(problem_.k, 1), expert, problem_.n)) {
            store(assist.bytes.data(), channel, assist_from(sum, channel));
            ++channel;
        }
    }
    return assist;
}

/// With room for scales that were rounded to 16 bits, and for a float32 sum in any order.
bool AssistedProduct::is_given_assist(float right, Elements channel) const {
    const float room = std::abs(right) / 128 + std::abs(assist_from(problem_.k, channel)) / 4096;
    return std::abs(inputs_[gm::bias].as_float(channel) - right) <= room;
}

bool AssistedProduct::has_right_assist() const {
    if (!right_assist_) right_assist_ = right_assist();
    for (const auto& [expert, rows] : list_.groups) {
        if (rows.size == 0) continue;
        for (Elements channel = expert * problem_.n; channel < (expert + 1) * problem_.n; ++channel) {
            if (!is_given_assist(right_assist_.as_float(channel), channel)) return false;
        }
    }
    return true;
}

std::vector<std::string> AssistedProduct::doubts_about_assist() const {
    Count experts_left = 2;
    for (const Group& group : list_.groups) {
        if (group.rows.size == 0) continue;
        if (experts_left-- == 0) break;
        const Elements first = group.expert * problem_.n;
        const Sums sums = times_weight(Sums(problem_.k, 1), group.expert, int4_strip);
        const auto first_misfit = [&](Elements flip) -> std::optional<Elements> {
            for (Elements column = 0; column < int4_strip; ++column) {
                if (!is_given_assist(assist_from(sums[column ^ flip], first + column), first + column)) return column;
            }
            return std::nullopt;
        };
        const std::optional<Elements> column = first_misfit(0);
        if (!column) continue;
        const char* cause =
            !first_misfit(1)
                ? "it fits if the halves of each byte of the weight are swapped: pack the even column into the low half"
            : !first_misfit(7)
                ? "it fits if each int32 of the weight is reversed: pack the first column into the lowest bits"
                : "a device does not check it, and gives wrong results";
        return {fmt::format(
            "the assist bias [{}, {}] is {:.6g}, but 8 x scale x the sum of that column of the weight is {:.6g}; {}",
            group.expert, *column, inputs_[gm::bias].as_float(first + *column),
            assist_from(sums[*column], first + *column), cause)};
    }
    return {};
}

}  // namespace cubesim
