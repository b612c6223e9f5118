// Follows op_host/op_tiling/grouped_matmul_tiling.cpp of ops-transformer 9.1.0.
#include "kernels/grouped_matmul/tiler.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"

namespace cubesim {
namespace {

constexpr GroupedVariant grouped_cube{"cube", 0};
constexpr GroupedVariant grouped_cube_fixed{"cube_fixed", 0, true};
constexpr GroupedVariant grouped_mixed{"mixed", 1};
constexpr GroupedVariant grouped_mixed_fixed{"mixed_fixed", 1, true};
constexpr GroupedVariant grouped_mixed_1to2{"mixed_1to2", 2};

Bytes usable_l1(const Soc& soc) {
    constexpr Bytes reserved = 256;
    return soc.l1_bytes - reserved;
}

/// Of one row or column in a step of k.
Bytes step_bytes(const GroupedTiling& tiling, const GroupedProblem& problem) {
    return bytes_for(tiling.base_k, problem.x2_dtype);
}

/// The operand with the longer side of the block gets half of L1, and the other what the scales and bias leave.
void share_l1(GroupedTiling& tiling, const GroupedProblem& problem, const Soc& soc) {
    const Bytes room = usable_l1(soc) - tiling.base_n * (scale_word_bytes + (problem.has_int32_bias() ? sum_bytes : 0));
    const Bytes half = soc.l1_bytes / 2;
    const Bytes x_share = tiling.base_m > tiling.base_n ? half : room - half;
    const Count step_ka = x_share / tiling.a_buffers / (tiling.base_m * step_bytes(tiling, problem));
    const Count step_kb = (room - x_share) / GroupedTiling::b_buffers / (tiling.base_n * step_bytes(tiling, problem));
    const Count shallow = std::min(step_ka, step_kb);
    if (shallow < 1) throw InputError("an L1 of {} bytes cannot hold the grouped matmul's blocks", soc.l1_bytes);
    tiling.step_ka = round_down(step_ka, shallow);
    tiling.step_kb = round_down(step_kb, shallow);
}

class GroupedTiler {
public:
    GroupedTiler(const GroupedProblem& problem, const Soc& soc) : problem_(problem), soc_(soc) {}

    GroupedTiling run(TileChoices& choices) {
        choose_block();
        choose_cores();
        share_l1(tiling_, problem_, soc_);
        tiling_.reserved_slot_bytes = tiling_.slot_bytes();
        tiling_.task_width = tiling_.base_n;
        tiling_.reason = "each task is one block, and the cores take tasks in turn";
        if (expects_few_rows()) widen_tasks_for_few_rows();
        if (problem_.hint > 0 && problem_.x2_format == Format::nz && !problem_.has_tensor_lists) follow_hint();
        retile_product(tiling_, problem_, soc_, choices);
        const Elements max_slice_rows =
            problem_.dequantises() ? sums_per_slice() / std::max(tiling_.base_n, narrowest_slice) : 0;
        tiling_.slice_rows = choices.choose("slice_rows", max_slice_rows, max_slice_rows);
        tiling_.is_changed = choices.differ_from_vendors();
        if (tiling_.is_changed) tiling_.reserved_slot_bytes = tiling_.slot_bytes();
        tiling_.variant = variant();
        return tiling_;
    }

private:
    static constexpr Elements widest_task = 1024;
    static constexpr Elements wide_layer = 2048;
    static constexpr Elements narrowest_slice = 128;  ///< UB has no room for the token scales of more rows

    /// An epilogue that rounds straight to bfloat16 needs no second buffer of floats, and so has room for more.
    Elements sums_per_slice() const {
        const bool rounds_at_once = problem_.out_dtype == DType::bfloat16 && !problem_.per_token;
        return rounds_at_once ? 8192 : 6144;
    }

    /// The block is turned upright if the hint expects rows that only a tall one holds, or for two listed layers.
    void choose_block() {
        const Elements hint = problem_.hint;
        const bool is_listed_layer =
            !problem_.dequantises() && problem_.n == 2048 && (problem_.k == 7168 || problem_.k == 7680);
        const bool wants_tall_block = hint > 0 && hint <= 256 && (hint > 128 || is_listed_layer);
        if (wants_tall_block) std::swap(tiling_.base_m, tiling_.base_n);
        tiling_.base_m = std::min(tiling_.base_m, round_up(problem_.m, fractal_rows));
    }

    /// As many as the list with the most blocks could keep busy: one row for each expert, and the rest in full blocks.
    void choose_cores() {
        const Count first_rows = std::min(problem_.m, problem_.experts);
        const Count block_rows = first_rows + (problem_.m - first_rows) / tiling_.base_m;
        const Count blocks = block_rows * ceil_div(problem_.n, tiling_.base_n);
        tiling_.used_cores = problem_.has_tensor_lists ? soc_.cube_cores : std::min(blocks, soc_.cube_cores);
    }

    Count count_tasks(Count block_rows, Elements width) const { return block_rows * ceil_div(problem_.n, width); }

    bool expects_few_rows() const {
        constexpr Elements few_rows_per_expert = 32;
        return problem_.dequantises() && problem_.x2_format == Format::nz &&
               problem_.m <= few_rows_per_expert * problem_.experts &&
               (!problem_.transpose_x2 || problem_.n >= wide_layer) &&
               count_tasks(problem_.experts, tiling_.base_n) > soc_.cube_cores;
    }

    void widen_tasks_for_few_rows() {
        tiling_.task_width = problem_.n >= wide_layer ? widest_task : width_with_fullest_last_round();
        if (tiling_.task_width != tiling_.base_n)
            tiling_.reason = "m allows at most 32 rows for each expert, so a task is several blocks wide";
    }

    /// The rounds are counted as if every expert had one row of tasks.
    Elements width_with_fullest_last_round() const {
        const auto last_round = [&](Elements width) { return count_tasks(problem_.experts, width) % soc_.cube_cores; };
        Elements best = tiling_.base_n;
        for (Elements width = widest_task; width > tiling_.base_n; width -= tiling_.base_n) {
            if (last_round(width) == 0) return width;
            const bool ties_and_divides = last_round(width) == last_round(best) && problem_.n % width == 0;
            if (last_round(width) > last_round(best) || ties_and_divides) best = width;
        }
        return best;
    }

    /// The widest task that keeps the cores busy, if every expert has the rows that the hint expects.
    std::optional<Elements> width_for_hint() const {
        constexpr float min_use = 0.95F;
        const Count block_rows = problem_.experts * ceil_div(problem_.hint, tiling_.base_m);
        if (problem_.n < tiling_.base_n || count_tasks(block_rows, tiling_.base_n) <= tiling_.used_cores) return {};
        for (Count parts = 1; parts <= tiling_.used_cores; ++parts) {
            const Elements width = ceil_div(problem_.n, parts);
            if (width != problem_.n && width % tiling_.base_n != 0) continue;
            const Count tasks = count_tasks(block_rows, width);
            if (static_cast<float>(tasks) / static_cast<float>(round_up(tasks, tiling_.used_cores)) >= min_use)
                return width;
        }
        return {};
    }

    /// A task of several blocks reads its rows of x again for each, unless L1 can keep them.
    void follow_hint() {
        const Elements width = width_for_hint().value_or(tiling_.base_n);
        if (width == tiling_.base_n) return;
        if (problem_.dequantises()) tiling_.task_width = width;
        tiling_.reason = "the tuning hint chose the tasks' width and how much of x stays in L1";
        constexpr Bytes bias_room = 2 * kib;
        const Bytes room = usable_l1(soc_) - (problem_.has_bias ? bias_room : 0) -
                           GroupedTiling::b_buffers * tiling_.step_kb * tiling_.base_n * tiling_.base_k;
        const Elements lower = std::min(tiling_.base_m, round_up(problem_.hint, fractal_rows) + fractal_rows);
        for (const Elements height : {tiling_.base_m, lower}) {
            if (height * round_up(problem_.k, tiling_.base_k) >= room) continue;
            tiling_.base_m = height;
            tiling_.step_ka = ceil_div(problem_.k, tiling_.base_k);
            tiling_.a_buffers = 1;
            return;
        }
    }

    /// Whether this is the one tiling that the vendor has compiled into a kernel.
    bool has_compiled_tiling() const {
        constexpr Elements deepest_k = 8192;
        constexpr Count usual_step = 4;
        const GroupedTiling usual;
        return !problem_.has_bias && !problem_.has_tensor_lists && tiling_.base_k == usual.base_k &&
               problem_.k <= deepest_k && tiling_.base_m == usual.base_m && tiling_.base_n == usual.base_n &&
               tiling_.step_ka == usual_step && tiling_.step_kb == usual_step && tiling_.a_buffers == usual.a_buffers;
    }

    GroupedVariant variant() const {
        const bool is_fixed = has_compiled_tiling();
        if (!problem_.dequantises()) return is_fixed ? grouped_cube_fixed : grouped_cube;
        const bool takes_two_vector_cores = problem_.per_token && problem_.hint >= 128 &&
                                            problem_.list_type != ListType::pairs &&
                                            (problem_.k <= 1024 || problem_.k >= 2048);
        if (takes_two_vector_cores) return grouped_mixed_1to2;
        return is_fixed ? grouped_mixed_fixed : grouped_mixed;
    }

    const GroupedProblem& problem_;
    const Soc& soc_;
    GroupedTiling tiling_;
};

}  // namespace

GroupedTiling tile_grouped(const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    return GroupedTiler(problem, soc).run(choices);
}

std::vector<std::string_view> product_tiling_fields(std::initializer_list<std::string_view> more) {
    std::vector<std::string_view> fields{"used_cores", "base_m",  "base_n",    "base_k",
                                         "step_ka",    "step_kb", "a_buffers", "task_width"};
    fields.insert(fields.end(), more);
    return fields;
}

/// After a change of the block, L1 is shared out again, and a task stays about as many blocks wide.
void retile_product(GroupedTiling& tiling, const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    constexpr Elements longest_side = 512;
    constexpr Count max_step = 1024;
    const GroupedTiling usual = tiling;
    const auto require_room = [&](std::string_view buffer) {
        for (const auto& [name, used, capacity] : cube_buffers(tiling, problem, soc)) {
            if (choices.differ_from_vendors() && name.starts_with(buffer) && used > capacity)
                throw InputError("this tiling needs {} bytes of {}, which has {}", used, name, capacity);
        }
    };
    const Elements max_base_n = problem.has_int32_bias() ? soc.bias_table_bytes / sum_bytes : longest_side;
    tiling.used_cores = choices.choose("used_cores", usual.used_cores, soc.cube_cores);
    tiling.base_m = choices.choose("base_m", usual.base_m, longest_side, fractal_rows);
    tiling.base_n = choices.choose("base_n", usual.base_n, max_base_n, fractal_depth(problem.x2_dtype));
    tiling.base_k = choices.choose("base_k", usual.base_k, longest_side, fractal_depth(problem.x2_dtype));
    require_room("L0");
    if (tiling.base_m != usual.base_m || tiling.base_n != usual.base_n || tiling.base_k != usual.base_k) {
        tiling.a_buffers = GroupedTiling().a_buffers;
        share_l1(tiling, problem, soc);
        tiling.task_width =
            usual.task_width == usual.base_n ? tiling.base_n : round_up(usual.task_width, tiling.base_n);
    }
    tiling.step_ka = choices.choose("step_ka", tiling.step_ka, max_step);
    tiling.step_kb = choices.choose("step_kb", tiling.step_kb, max_step);
    tiling.a_buffers = choices.choose("a_buffers", tiling.a_buffers, 2);
    tiling.task_width =
        choices.choose("task_width", tiling.task_width, round_up(problem.n, tiling.base_n), tiling.base_n);
    require_room("L1");
    const auto [shallow, deep] = std::minmax(tiling.step_ka, tiling.step_kb);
    if (deep % shallow != 0 && deep * tiling.base_k < problem.k) {
        throw InputError("step_ka is {} and step_kb is {}, but the larger must be a multiple of the smaller, or span k",
                         tiling.step_ka, tiling.step_kb);
    }
}

std::vector<BufferUse> cube_buffers(const GroupedTiling& tiling, const GroupedProblem& problem, const Soc& soc) {
    const Bytes a = tiling.base_m * step_bytes(tiling, problem);
    const Bytes b = tiling.base_n * step_bytes(tiling, problem);
    const Bytes l1 = tiling.a_buffers * tiling.step_ka * a + GroupedTiling::b_buffers * tiling.step_kb * b;
    const Bytes by_column =
        (problem.has_int32_bias() ? sum_bytes : 0) + (problem.has_int4_weight() ? scale_word_bytes : 0);
    return {{"L1", l1 + tiling.base_n * by_column, soc.l1_bytes},
            {"L0A", 2 * a, soc.l0a_bytes},
            {"L0B", 2 * b, soc.l0b_bytes},
            {"L0C", tiling.slot_bytes(), soc.l0c_bytes}};
}

}  // namespace cubesim
