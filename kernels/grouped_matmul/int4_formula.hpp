// The arithmetic of a W4A8 product, one element at a time, and the assist bias that belongs to a weight. They serve to
// make up inputs and to explain results; the values themselves come from the program.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/explainer.hpp"
#include "kernels/grouped_matmul/group_list.hpp"

namespace cubesim {

/// The defaults are what the device does.
struct AssistedArithmetic {
    enum class Assist : std::uint8_t { given, none, negated, first_experts, of_weight };

    Assist assist = Assist::given;
    Elements column_flip =
        0;  ///< XORed into the weight's column: 1 swaps the halves of a byte, and 7 reverses an int32
    bool splits_twice = false;  ///< x is what an earlier call has left of it
};

struct AssistedSuspect {
    AssistedArithmetic arithmetic;
    const char* name;
    const char* text;
};

/// The usual mistakes with either W4A8 kernel.
inline constexpr auto assisted_suspects = std::to_array<AssistedSuspect>({
    {{.column_flip = 1},
     "nibbles_swapped",
     "the dump takes the even column from the high half of each byte of the weight, but it belongs in the "
     "low half"},
    {{.column_flip = 7},
     "int32_reversed",
     "the dump takes the first column from the highest bits of each int32 of the weight, but it belongs in "
     "the lowest"},
    {{.assist = AssistedArithmetic::Assist::none},
     "assist_dropped",
     "the dump lacks the assist bias, which makes up for the 8 that is taken off each x"},
    {{.assist = AssistedArithmetic::Assist::negated}, "assist_negated", "the dump subtracts the assist bias"},
    {{.assist = AssistedArithmetic::Assist::first_experts},
     "first_assist_only",
     "the dump uses the first expert's assist bias for every expert"},
});

/// Of a call's x1, x2, x2_scale, bias and x1_scale. The list must outlive it.
class AssistedProduct {
public:
    AssistedProduct(const GroupedProblem& problem, const GroupList& list, const Tensors& inputs);

    /// In float32, after the token's scale. It is fast for the elements of a row in turn.
    float value(Elements row, Elements column, const AssistedArithmetic& arithmetic = {},
                std::vector<Intermediate>* steps = nullptr) const;

    /// 8 x scale x the column's sum, for each expert in use; the others get zeros. It needs only x2 and x2_scale.
    Tensor right_assist() const;

    /// A warning if some of the given assist is far from that. It looks at the first columns of a few experts.
    std::vector<std::string> doubts_about_assist() const;

    /// Looks at all of it, for the experts in use.
    bool has_right_assist() const;

private:
    using Sums = std::vector<std::int32_t>;

    /// The first `columns` of a row of k factors times an expert's weight.
    Sums times_weight(const Sums& factors, Count expert, Elements columns) const;
    float assist_from(std::int32_t column_sum, Elements channel) const;
    bool is_given_assist(float right, Elements channel) const;
    void take_row(Elements row, bool splits_twice) const;

    GroupedProblem problem_;
    const GroupList& list_;
    Tensors inputs_;
    mutable std::pair<Elements, bool> row_{-1, false};
    mutable Sums high_;
    mutable Sums low_;
    mutable Tensor right_assist_;
};

}  // namespace cubesim
