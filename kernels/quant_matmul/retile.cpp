#include "kernels/quant_matmul/retile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {
namespace {

using Member = TilingMember;

const TilingField& tiling_field_of(Member member) {
    return *std::ranges::find(tiling_fields(), member, &TilingField::member);
}

std::string unsettable_fault(std::string_view name, Kernel kernel) {
    std::vector<std::string_view> names{"kernel"};
    for (const TilingField& field : tiling_fields()) {
        if (field.is_read_by(kernel)) names.push_back(field.name);
    }
    return fmt::format("{:.60} is not a field that can be set for {}; these are: {}", name, name_of(kernel),
                       fmt::join(names, ", "));
}

/// What must hold before anything can be derived from the changes.
std::optional<std::string> changes_fault(const TilerCase& problem, Kernel kernel, const TileChanges& changes) {
    if (auto fault = kernel_fault(problem, kernel)) return fault;
    for (const auto& [member, value] : changes.fields) {
        const TilingField& field = tiling_field_of(member);
        if (!field.is_read_by(kernel)) return unsettable_fault(field.name, kernel);
        if (value < field.lowest || value > field.highest)
            return fmt::format("{} must be from {} to {}, not {}", field.name, field.lowest, field.highest, value);
    }
    return std::nullopt;
}

class Retiler {
public:
    Retiler(const TilerCase& problem, const Tiling& original, const TileChanges& changes)
        : problem_(problem),
          original_(original),
          variant_(variant_of(changes.kernel.value_or(original.kernel))),
          kernel_given_(changes.kernel.has_value()),
          given_(changes.fields) {}

    Tiling derive() {
        tiling_ = original_;
        const BlockSize block{given_or(&Tiling::base_m), given_or(&Tiling::base_n)};
        const bool new_block = block != BlockSize{original_.base_m, original_.base_n};
        const bool new_walk = variant_.walk != original_.variant().walk;
        if (new_block || new_walk) start_from(block);
        tiling_.kernel = variant_.kernel;
        apply_given();
        if (kernel_given_ && tiling_.splits_k() && tiling_.single_core_k == problem_.k)
            derive(&Tiling::single_core_k, round_up(ceil_div(problem_.k, 2), int8_depth));
        if (variant_.walk == Walk::bands) {
            tiling_.k_loop = ceil_div(problem_.k, tiling_.base_k);
        } else {
            if (new_block || new_walk || changed(&Tiling::base_k)) derive_l1_steps();
            derive_l1_depths();
            if (variant_.walk == Walk::regions) derive_regions();
            if (variant_.walk == Walk::grid) derive_shares(new_block || new_walk);
        }
        if (tiling_.splits_k()) span_k_with_x2();
        if (tiling_ == original_) return original_;
        if (!is_given(&Tiling::ub_calc_m) && (new_block || variant_.kernel != original_.kernel)) tiling_.ub_calc_m = 0;
        tiling_.workspace_bytes = 0;
        set_derived_fields(problem_, tiling_);
        if (variant_.mixed()) tiling_.ub_calc_m = std::max<Elements>(tiling_.ub_calc_m, 1);
        return is_given(&Tiling::db_l0c) ? tiling_ : with_fitting_l0c(problem_, tiling_);
    }

private:
    bool is_given(Member member) const {
        return std::ranges::find(given_, member, &TileChange::member) != given_.end();
    }
    Count given_or(Member member) const {
        const auto found = std::ranges::find(given_.rbegin(), given_.rend(), member, &TileChange::member);
        return found == given_.rend() ? tiling_.*member : found->value;
    }
    bool changed(Member member) const { return tiling_.*member != original_.*member; }
    void apply_given() {
        for (const auto& [member, value] : given_) tiling_.*member = value;
    }
    void derive(Member member, Count value) {
        if (!is_given(member)) tiling_.*member = value;
    }

    /// What the vendor's own rules give to this block.
    void start_from(BlockSize block) {
        tiling_ = variant_.walk == Walk::bands ? pp_tiling(problem_, block) : basic_tiling(problem_, block);
        if (variant_.walk != Walk::grid) return;
        tiling_.m_tile_cnt_l2 = tiling_.n_tile_cnt_l2 = tiling_.m_tile_block = tiling_.n_tile_block = 0;
        tiling_.cal_order = tiling_.is_m_clash = tiling_.is_n_clash = 0;
    }

    void derive_l1_steps() {
        set_basic_l1_steps(problem_, tiling_);
        // The 310P passes x1 through UB, at its best in rows of under 512 bytes.
        if (problem_.soc.is_310p()) {
            const Elements depth = std::min<Elements>(256, ub_half_bytes(problem_.soc) / tiling_.base_m);
            tiling_.step_ka = std::max<Count>(1, depth / tiling_.base_k);
            tiling_.step_kb = std::max(tiling_.step_ka, round_down(tiling_.step_kb, tiling_.step_ka));
            tiling_.depth_a1 = 2 * tiling_.step_ka;
            tiling_.depth_b1 = 2 * tiling_.step_kb;
        }
        apply_given();
    }

    void derive_l1_depths() {
        const auto derive_operand = [&](Member across, Member deep, Member held, bool was_double) {
            if (is_given(deep) && tiling_.*deep * tiling_.base_k < tiling_.single_core_k) derive(across, 1);
            const Count tile = tiling_.*across * tiling_.*deep;
            if (is_given(held) && tiling_.*held != tile && tiling_.*held != 2 * tile) {
                derive(deep, std::max<Count>(1, tiling_.*held / tiling_.*across / 2));
            } else if (is_given(deep) || is_given(across)) {
                const bool streams = tiling_.*deep * tiling_.base_k < tiling_.single_core_k;
                derive(held, streams || was_double ? 2 * tile : tile);
            }
        };
        derive_operand(&Tiling::step_m, &Tiling::step_ka, &Tiling::depth_a1, original_.a_buffers() == 2);
        derive_operand(&Tiling::step_n, &Tiling::step_kb, &Tiling::depth_b1, original_.b_buffers() == 2);
    }

    /// Split-K needs that. Where L1 has no room for it the steps stay, and the refusal names the rule.
    void span_k_with_x2() {
        const Count steps = ceil_div(std::min(tiling_.single_core_k, problem_.k), tiling_.base_k);
        if (tiling_.step_kb >= steps || is_given(&Tiling::step_kb) || is_given(&Tiling::depth_b1)) return;
        for (const Count buffers : {2, 1}) {
            Tiling deeper = tiling_;
            deeper.step_kb = steps;
            deeper.depth_b1 = buffers * steps * deeper.step_n;
            if (tiling_fault(problem_, with_fitting_l0c(problem_, deeper))) continue;
            tiling_ = deeper;
            return;
        }
    }

    void derive_regions() {
        const auto derive_axis = [&](Member regions, Member each, Count blocks) {
            if (is_given(regions) && tiling_.*regions != ceil_div(blocks, tiling_.*each))
                derive(each, ceil_div(blocks, tiling_.*regions));
            derive(regions, ceil_div(blocks, tiling_.*each));
        };
        derive_axis(&Tiling::m_tile_cnt_l2, &Tiling::m_tile_block, ceil_div(problem_.m, tiling_.base_m));
        derive_axis(&Tiling::n_tile_cnt_l2, &Tiling::n_tile_block, ceil_div(problem_.n, tiling_.base_n));
    }

    struct Share {
        Count batches;
        Elements m;
        Elements n;
    };

    /// Whole blocks, as few on a core as can be, and then as square as can be.
    Share even_share(Count cores) const {
        Share best{};
        std::pair<double, Elements> minimum{std::numeric_limits<double>::infinity(), 0};
        for (Count over_batch = 1; over_batch <= cores; ++over_batch) {
            for (Count over_m = 1; over_batch * over_m <= cores; ++over_m) {
                const Share share{ceil_div(problem_.batches(), over_batch),
                                  round_up(ceil_div(problem_.m, over_m), tiling_.base_m),
                                  round_up(ceil_div(problem_.n, cores / over_batch / over_m), tiling_.base_n)};
                const std::pair cost{static_cast<double>(share.batches) * share.m * share.n, share.m + share.n};
                if (cost >= minimum) continue;
                best = share;
                minimum = cost;
            }
        }
        return best;
    }

    void derive_shares(bool from_scratch) {
        const Count cores =
            is_given(&Tiling::used_cores) ? std::min(tiling_.used_cores, problem_.cores) : problem_.cores;
        Share share{original_.single_core_batch, original_.share_m(), original_.share_n()};
        if (from_scratch || changed(&Tiling::used_cores) || changed(&Tiling::single_core_k)) {
            share = even_share(std::max<Count>(1, cores / ceil_div(problem_.k, tiling_.single_core_k)));
        }
        derive(&Tiling::single_core_batch, share.batches);
        if (variant_.mixed()) {
            derive_passes(share, from_scratch);
        } else {
            derive(&Tiling::single_core_m, share.m);
            derive(&Tiling::single_core_n, share.n);
        }
        derive(&Tiling::used_cores, std::min(cores, grid_shares(problem_, tiling_)));
        if (from_scratch)
            derive(&Tiling::iterate_order, tiling_.step_ka * tiling_.base_k >= tiling_.single_core_k ? 1 : 0);

        derive_clearing();
    }

    /// A general kernel clears the output first if its shares need that, or if it was asked for by that name.
    void derive_clearing() {
        const auto pick = [&](Kernel plain, Kernel clearing, bool needed) {
            if (variant_.kernel == plain || (variant_.kernel == clearing && !kernel_given_))
                tiling_.kernel = needed ? clearing : plain;
        };
        pick(Kernel::cube_general, Kernel::cube_split_k, tiling_.single_core_k < problem_.k);
        pick(Kernel::v200_general, Kernel::v200_general_clean, has_narrow_blocks(problem_, tiling_));
    }

    /// A mixed kernel's pass is one line of its share's blocks, or in the per-token opt kernel one block.
    void derive_passes(const Share& share, bool from_scratch) {
        const bool opt = variant_.passes_are_blocks();
        const auto names_share = [&](Member pass) { return !opt && is_given(pass) && changed(pass); };
        derive(&Tiling::real_single_core_m, names_share(&Tiling::single_core_m) ? tiling_.single_core_m : share.m);
        derive(&Tiling::real_single_core_n, names_share(&Tiling::single_core_n) ? tiling_.single_core_n : share.n);
        if (!from_scratch && variant_.kernel == original_.kernel && !changed(&Tiling::real_single_core_m) &&
            !changed(&Tiling::real_single_core_n))
            return;
        const Elements m = tiling_.real_single_core_m;
        const Elements n = tiling_.real_single_core_n;
        const bool along_n = ceil_div(m, tiling_.base_m) <= ceil_div(n, tiling_.base_n);
        derive(&Tiling::single_core_m, opt ? tiling_.base_m : along_n ? std::min(m, tiling_.base_m) : m);
        derive(&Tiling::single_core_n, opt ? tiling_.base_n : along_n ? n : std::min(n, tiling_.base_n));
    }

    const TilerCase& problem_;
    const Tiling& original_;
    const Variant& variant_;
    bool kernel_given_;
    const std::vector<TileChange>& given_;
    Tiling tiling_;
};

}  // namespace

TileChanges parse_tile(const std::vector<Setting>& settings, Kernel original) {
    TileChanges changes;
    for (const auto& [key, value] : settings) {
        if (key == "kernel") changes.kernel = parse_kernel(value);
    }
    for (const auto& [key, value] : settings) {
        if (key == "kernel") continue;
        const std::string name = key == "block_dim" ? "used_cores" : key;
        const auto field = std::ranges::find(tiling_fields(), name, &TilingField::name);
        if (field == tiling_fields().end())
            throw InputError("tile: {}", unsettable_fault(name, changes.kernel.value_or(original)));
        changes.fields.push_back({field->member, parse_integer(value, name)});
    }
    return changes;
}

std::string to_text(const TileChanges& changes) {
    std::vector<std::string> settings;
    if (changes.kernel) settings.push_back(fmt::format("kernel={}", name_of(*changes.kernel)));
    for (const auto& [member, value] : changes.fields)
        settings.push_back(fmt::format("{}={}", tiling_field_of(member).name, value));
    return fmt::format("{}", fmt::join(settings, ","));
}

Retiled retile(const TilerCase& problem, const Tiling& original, const TileChanges& changes) {
    if (auto fault = changes_fault(problem, changes.kernel.value_or(original.kernel), changes))
        return {original, fault};
    const Tiling tiling = Retiler(problem, original, changes).derive();
    if (tiling == original) return {tiling, tiling_fault(problem, with_fitting_l0c(problem, tiling))};
    if (auto fault = tiling_fault(problem, tiling)) return {tiling, fault};
    const std::optional<std::string> unsafe = unsafe_tiling_fault(problem, tiling);
    return {tiling, unsafe, unsafe.has_value()};
}

const Tiling& Retiled::or_throw() const {
    if (fault) throw InputError("illegal tiling: {}", *fault);
    return tiling;
}

bool runs_alike(const Tiling& one, const Tiling& other) {
    return one.kernel == other.kernel && std::ranges::all_of(tiling_fields(), [&](const TilingField& field) {
               return !field.is_read_by(one.kernel) || one.*field.member == other.*field.member;
           });
}

/// Starts from every field, and drops each that would follow anyway. The block always stays.
TileChanges changes_between(const TilerCase& problem, const Tiling& original, const Tiling& wanted) {
    TileChanges changes{.kernel = wanted.kernel};
    for (const TilingField& field : tiling_fields()) {
        if (field.is_read_by(wanted.kernel)) changes.fields.push_back({field.member, wanted.*field.member});
    }
    const auto keep_if_enough = [&](TileChanges fewer) {
        if (runs_alike(Retiler(problem, original, fewer).derive(), wanted)) changes = std::move(fewer);
    };
    for (auto index = std::ssize(changes.fields) - 1; index >= 0; --index) {
        const Member member = changes.fields[index].member;
        if (member == &Tiling::base_m || member == &Tiling::base_n || member == &Tiling::base_k) continue;
        TileChanges fewer = changes;
        fewer.fields.erase(fewer.fields.begin() + index);
        keep_if_enough(std::move(fewer));
    }
    if (wanted.kernel == original.kernel) keep_if_enough({changes.fields});
    return changes;
}

}  // namespace cubesim
