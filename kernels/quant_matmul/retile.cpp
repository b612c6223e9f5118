#include "kernels/quant_matmul/retile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tilers/pp_tiler.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

using Member = std::int64_t Tiling::*;

bool may_be_zero(Member member) {
    return member == &Tiling::iterate_order || member == &Tiling::cal_order || member == &Tiling::swizzle_direction;
}

/// Whether this kernel reads the field at all.
bool is_read_by(Kernel kernel, const TilingField& field) {
    const std::string_view name = field.name;
    if (field.derived) return false;
    if (name == "used_cores" || name.starts_with("base_")) return true;
    if (name.starts_with("swizzle_") || is_pp(kernel)) return name.starts_with("swizzle_") && is_pp(kernel);
    if (name == "ub_calc_m") return is_mixed(kernel);
    if (name.starts_with("real_")) return is_mixed(kernel) && !is_basic(kernel);
    if (name == "single_core_batch") return !is_basic(kernel);
    return is_basic(kernel) || (name != "cal_order" && name.find("_tile_") == std::string_view::npos);
}

class Retiler {
public:
    Retiler(const TilerCase& problem, const Tiling& original, std::string_view settings)
        : problem_(problem), original_(original), kernel_(original.kernel) {
        const std::vector<Setting> parsed = parse_settings(settings, "tile");
        for (const auto& [key, value] : parsed) {
            if (key == "kernel") std::tie(kernel_, kernel_given_) = std::pair{parse_kernel(value), true};
        }
        for (const auto& [key, value] : parsed) {
            if (key != "kernel") read_setting(key == "block_dim" ? "used_cores" : key, value);
        }
    }

    Tiling derive() {
        tiling_ = original_;
        const BlockSize block{given_or(&Tiling::base_m), given_or(&Tiling::base_n)};
        const bool new_block = block != BlockSize{original_.base_m, original_.base_n};
        const bool new_walk = is_basic(kernel_) != is_basic(original_.kernel);
        if (new_block || new_walk) start_from(block);
        tiling_.kernel = kernel_;
        apply_given();
        if (kernel_given_ && kernel_ == Kernel::cube_split_k && tiling_.single_core_k == problem_.k)
            derive(&Tiling::single_core_k, round_up(ceil_div(problem_.k, 2), fractal_depth));
        if (is_pp(kernel_)) {
            tiling_.k_loop = ceil_div(problem_.k, tiling_.base_k);
        } else {
            if (new_block || new_walk || changed(&Tiling::base_k)) derive_l1_steps();
            derive_l1_depths();
            is_basic(kernel_) ? derive_regions() : derive_shares(new_block || new_walk);
        }
        if (tiling_ == original_) return original_;
        if (!is_given(&Tiling::ub_calc_m) && (new_block || kernel_ != original_.kernel)) tiling_.ub_calc_m = 0;
        tiling_.workspace_bytes = 0;
        set_derived_fields(problem_, tiling_);
        if (is_mixed(kernel_)) tiling_.ub_calc_m = std::max<Elements>(tiling_.ub_calc_m, 1);
        return is_given(&Tiling::db_l0c) ? tiling_ : with_fitting_l0c(problem_, tiling_);
    }

private:
    void read_setting(const std::string& key, const std::string& text) {
        const auto field = std::ranges::find(tiling_fields(), key, &TilingField::name);
        if (field == tiling_fields().end() || !is_read_by(kernel_, *field)) {
            std::vector<std::string_view> names{"kernel"};
            for (const TilingField& each : tiling_fields()) {
                if (is_read_by(kernel_, each)) names.push_back(each.name);
            }
            throw InputError("tile: {:.60} is not a field that can be set for {}; these are: {}", key, name_of(kernel_),
                             fmt::join(names, ", "));
        }
        const Count value = parse_integer(text, key);
        const Count lowest = may_be_zero(field->member) ? 0 : 1;
        const bool sizes_l1 = key.starts_with("base_") || key.starts_with("step_") || key.starts_with("depth_");
        const Count highest = sizes_l1 ? largest_l1_field : largest_field;
        if (value < lowest || value > highest)
            throw InputError("tile: {} must be from {} to {}, not {}", key, lowest, highest, value);
        given_.emplace_back(field->member, value);
    }

    bool is_given(Member member) const { return std::ranges::find(given_, member, &Given::first) != given_.end(); }
    Count given_or(Member member) const {
        const auto found = std::ranges::find(given_.rbegin(), given_.rend(), member, &Given::first);
        return found == given_.rend() ? tiling_.*member : found->second;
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
        tiling_ = is_pp(kernel_) ? pp_tiling(problem_, block) : basic_tiling(problem_, block);
        if (is_pp(kernel_) || is_basic(kernel_)) return;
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
        std::pair<double, Elements> least{std::numeric_limits<double>::infinity(), 0};
        for (Count over_batch = 1; over_batch <= cores; ++over_batch) {
            for (Count over_m = 1; over_batch * over_m <= cores; ++over_m) {
                const Share share{ceil_div(problem_.batches(), over_batch),
                                  round_up(ceil_div(problem_.m, over_m), tiling_.base_m),
                                  round_up(ceil_div(problem_.n, cores / over_batch / over_m), tiling_.base_n)};
                const std::pair cost{static_cast<double>(share.batches) * share.m * share.n, share.m + share.n};
                if (cost < least) std::tie(best, least) = std::pair{share, cost};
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
        if (is_mixed(kernel_)) {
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
            if (kernel_ == plain || (kernel_ == clearing && !kernel_given_)) tiling_.kernel = needed ? clearing : plain;
        };
        pick(Kernel::cube_general, Kernel::cube_split_k, tiling_.single_core_k < problem_.k);
        pick(Kernel::v200_general, Kernel::v200_general_clean, has_narrow_blocks(problem_, tiling_));
    }

    /// A mixed kernel's pass is one line of its share's blocks, or in the per-token opt kernel one block.
    void derive_passes(const Share& share, bool from_scratch) {
        const bool opt = kernel_ == Kernel::pertoken_opt;
        const auto names_share = [&](Member pass) { return !opt && is_given(pass) && changed(pass); };
        derive(&Tiling::real_single_core_m, names_share(&Tiling::single_core_m) ? tiling_.single_core_m : share.m);
        derive(&Tiling::real_single_core_n, names_share(&Tiling::single_core_n) ? tiling_.single_core_n : share.n);
        if (!from_scratch && kernel_ == original_.kernel && !changed(&Tiling::real_single_core_m) &&
            !changed(&Tiling::real_single_core_n))
            return;
        const Elements m = tiling_.real_single_core_m;
        const Elements n = tiling_.real_single_core_n;
        const bool along_n = ceil_div(m, tiling_.base_m) <= ceil_div(n, tiling_.base_n);
        derive(&Tiling::single_core_m, opt ? tiling_.base_m : along_n ? std::min(m, tiling_.base_m) : m);
        derive(&Tiling::single_core_n, opt ? tiling_.base_n : along_n ? n : std::min(n, tiling_.base_n));
    }

    using Given = std::pair<Member, Count>;

    const TilerCase& problem_;
    const Tiling& original_;
    Kernel kernel_;
    bool kernel_given_ = false;
    std::vector<Given> given_;
    Tiling tiling_;
};

}  // namespace

bool runs_alike(const Tiling& one, const Tiling& other) {
    return one.kernel == other.kernel && std::ranges::all_of(tiling_fields(), [&](const TilingField& field) {
               return !is_read_by(one.kernel, field) || one.*field.member == other.*field.member;
           });
}

Tiling retile(const TilerCase& problem, const Tiling& original, std::string_view settings) {
    const Tiling tiling = Retiler(problem, original, settings).derive();
    const auto fault = tiling_fault(problem, tiling == original ? with_fitting_l0c(problem, tiling) : tiling);
    if (fault) throw InputError("illegal tiling: {}", *fault);
    return tiling;
}

std::optional<Tiling> try_retile(const TilerCase& problem, const Tiling& original, std::string_view settings) {
    try {
        return retile(problem, original, settings);
    } catch (const InputError&) {
        return std::nullopt;
    }
}

std::string tile_settings(const TilerCase& problem, const Tiling& original, const Tiling& wanted) {
    std::vector<std::string> settings{fmt::format("kernel={}", name_of(wanted.kernel))};
    for (const TilingField& field : tiling_fields()) {
        if (is_read_by(wanted.kernel, field))
            settings.push_back(fmt::format("{}={}", field.name, wanted.*field.member));
    }
    const auto joined = [](const std::vector<std::string>& list) { return fmt::format("{}", fmt::join(list, ",")); };
    for (auto index = std::ssize(settings) - 1; index >= 0; --index) {
        if (settings[index].starts_with("base_") || (index == 0 && wanted.kernel != original.kernel)) continue;
        std::vector<std::string> fewer = settings;
        fewer.erase(fewer.begin() + index);
        if (runs_alike(Retiler(problem, original, joined(fewer)).derive(), wanted)) settings = std::move(fewer);
    }

    return joined(settings);
}

}  // namespace cubesim
