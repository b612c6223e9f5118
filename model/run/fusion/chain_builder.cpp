#include "model/run/fusion/chain_builder.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace cubesim {
namespace {

/// The host's casts take rows one by one, so rows up to this long are first put side by side.
constexpr Elements max_gathered_lanes = 64;

std::optional<FloatOperation> float_operation_of(const VectorOp& op) {
    using enum VectorOpcode;
    if (op.to != DType::float32) return std::nullopt;
    if (op.opcode == add || op.opcode == adds) return FloatOperation::add;
    if (op.opcode == mul || op.opcode == muls) return FloatOperation::multiply;
    if (op.opcode == sub) return FloatOperation::subtract;
    return op.opcode == div ? std::optional(FloatOperation::divide) : std::nullopt;
}

bool casts(const VectorOp& op, DType from, DType to) {
    return op.opcode == VectorOpcode::cast && op.from == from && op.to == to && op.rounding == Rounding::even;
}

/// The chip has no cast from float32 to a byte or less, so kernels go through a wider integer and float16. Each step
/// saturates, and holds every value of the last. The host takes one step. Null unless the links start with these three.
const VectorOp* direct_rounding(std::span<const ChainLink> links) {
    using enum DType;
    static constexpr std::array targets{int8, uint8, int4};
    static constexpr auto direct = [] {
        std::array<std::array<VectorOp, rounding_names.size()>, targets.size()> all;
        for (std::size_t i = 0; i < all.size() * rounding_names.size(); ++i)
            all[i % all.size()][i / all.size()] = {.to = targets[i % all.size()],
                                                   .rounding = static_cast<Rounding>(i / all.size())};
        return all;
    }();
    const auto is_cast = [&](const ChainLink& link) {
        const VectorOp* op = link.op.vector;
        return op != nullptr && op->opcode == VectorOpcode::cast && !op->scales && link.op.lanes == links[0].op.lanes &&
               !link.op.a.is_repeated;
    };
    if (links.size() < 3 || !std::ranges::all_of(links.first(3), is_cast)) return nullptr;
    const auto& [first, second, third] = std::tie(links[0].op, links[1].op, links[2].op);
    const auto* target = std::ranges::find(targets, third.vector->to);
    const DType whole = first.vector->to;
    const bool is_direct = first.vector->from == float32 && (whole == int16 || whole == int32) &&
                           second.vector->from == whole && second.vector->to == float16 && target != targets.end() &&
                           takes_rows_of(second.a, first) && takes_rows_of(third.a, second);
    const bool is_unseen = !links[0].is_kept && !links[1].is_kept &&
                           !(links[2].is_kept && may_overlap(first.access_of(first.a), third.access_of(third.dst)));
    return is_direct && is_unseen ? &direct[target - targets.begin()][static_cast<std::size_t>(first.vector->rounding)]
                                  : nullptr;
}

/// Turns the links of a chain into steps, one after another.
class ChainBuilder {
public:
    explicit ChainBuilder(std::span<const ChainLink> links) : links_(links) { chain.rows = links.front().op.rows; }

    /// Returns where the results of this link are.
    Place add(const ChainLink& link, Count readers, const Place& a, const Place& b) {
        const auto& [op, is_kept] = link;
        if (op.vector == nullptr && !is_kept && stays_unchanged(a)) return a;
        if (op.dst.is_global() && is_last_result(a) && op.lanes > max_gathered_lanes) {
            take_back_last_result();
            return chain.steps.back().dst = {op.dst};
        }
        if (!add_to_pass(link, a, b)) add_plain(link, a, b);
        has_one_reader_.resize(chain.steps.size());
        has_one_reader_.back() = readers == 1;
        return chain.steps.back().dst;
    }

    RowChain chain;

private:
    /// Then what would read a copy of it can read the place itself.
    bool stays_unchanged(const Place& place) const {
        const Access access = access_of(place);
        return place.is_global() || (place.is_in_ub() && std::ranges::none_of(links_, [&](const ChainLink& link) {
                                         return link.is_kept && may_overlap(access, link.op.access_of(link.op.dst));
                                     }));
    }

    Access access_of(const Place& place) const { return links_.front().op.access_of(place); }

    /// Whether this is all that the last step gives, and nothing else will read that.
    bool is_last_result(const Place& place) const {
        return !chain.steps.empty() && has_one_reader_.back() && place.is_scratch && place.is_dense() &&
               chain.steps.back().dst.is_scratch && chain.steps.back().dst.start == place.start;
    }
    void take_back_last_result() { chain.scratch_row_bytes = chain.steps.back().dst.start.offset; }

    /// Whether the link's results could land on lanes of this place that a pass has yet to read.
    bool overwrites(const ChainLink& link, const Place& read) const {
        const bool is_in_place = takes_rows_of(read, link.op) && read.bytes == link.op.dst.bytes;
        return link.is_kept && read.is_in_ub() && !is_in_place &&
               may_overlap(access_of(read), link.op.access_of(link.op.dst));
    }

    /// The pass that has this value in its registers, if it may go on with `link`.
    PassStep* pass_holding(const Place& value, const ChainLink& link) {
        auto* pass = is_last_result(value) ? std::get_if<PassStep>(&chain.steps.back().work) : nullptr;
        if (pass == nullptr || pass->to != DType::float32 || pass->terms.size() == max_float_pass_terms) return nullptr;
        const auto is_overwritten = [&](const PassStep::Term& term) { return overwrites(link, term.operand); };
        return overwrites(link, pass->source) || std::ranges::any_of(pass->terms, is_overwritten) ? nullptr : pass;
    }

    /// If the last step only widens bfloat16 to give this operand, it is dropped, and the pass widens its source.
    PassStep::Term term_of(FloatOperation operation, const Place& operand, const ChainLink& link) {
        const auto* last = is_last_result(operand) ? std::get_if<PassStep>(&chain.steps.back().work) : nullptr;
        if (last == nullptr || last->from != DType::bfloat16 || !last->terms.empty() || last->to != DType::float32 ||
            overwrites(link, last->source))
            return {operation, operand, link.op.vector->takes_scalar() ? link.op.vector : nullptr};
        const PassStep::Term term{.operation = operation, .operand = last->source, .is_bfloat16 = true};
        take_back_last_result();
        chain.steps.pop_back();
        has_one_reader_.pop_back();
        return term;
    }

    bool add_to_pass(const ChainLink& link, Place a, const Place& b) {
        const RowOp& op = link.op;
        const auto is_odd_repeat = [](const Place& place) {
            return place.is_repeated && place.bytes != data_block_bytes;
        };
        if (op.vector == nullptr || op.lanes % float_pass_lanes != 0 || is_odd_repeat(a) || is_odd_repeat(b))
            return false;
        const VectorOp& vector = *op.vector;
        const std::optional<FloatOperation> operation = float_operation_of(vector);
        const bool widens = !a.is_repeated && (casts(vector, DType::int32, DType::float32) ||
                                               casts(vector, DType::bfloat16, DType::float32));
        if (!operation && !widens && !casts(vector, DType::float32, DType::bfloat16)) return false;

        std::optional<PassStep::Term> term;
        if (operation) term = term_of(*operation, b, link);
        const bool commutes = operation == FloatOperation::add || operation == FloatOperation::multiply;
        if (commutes && !term->is_bfloat16 && is_last_result(b)) std::swap(a, term->operand);
        PassStep* pass = widens ? nullptr : pass_holding(a, link);
        if (pass != nullptr) {
            take_back_last_result();
        } else {
            pass =
                &std::get<PassStep>(chain.steps.emplace_back(ChainStep{op.lanes, {}, PassStep{vector.from, a}}).work);
        }
        if (term) pass->terms.push_back(*term);
        pass->to = vector.to;
        chain.steps.back().dst = place_of_results(link);
        return true;
    }

    void add_plain(const ChainLink& link, Place a, Place b) {
        const RowOp& op = link.op;
        const bool gathers = op.vector != nullptr && op.vector->form() == VectorForm::convert && chain.rows > 1 &&
                             op.lanes <= max_gathered_lanes;
        for (Place* source : {&a, &b}) {
            if (op.vector != nullptr && (source->is_repeated || (gathers && !source->is_dense()))) {
                const Place rows = new_scratch(
                    bytes_for(op.vector->form() == VectorForm::spread ? blocks_per_repeat : op.lanes, op.vector->from));
                chain.steps.push_back({rows.bytes, rows, PlainStep{nullptr, std::exchange(*source, rows)}});
            }
        }
        const bool scatters = gathers && link.is_kept && !op.dst.is_dense();
        const Place results = scatters ? new_scratch(op.dst.bytes) : place_of_results(link);
        chain.steps.push_back({op.lanes, results, PlainStep{op.vector, a, b}});
        if (scatters) chain.steps.push_back({results.bytes, {op.dst}, PlainStep{nullptr, results}});
    }

    Place place_of_results(const ChainLink& link) {
        return link.is_kept ? Place{link.op.dst} : new_scratch(link.op.dst.bytes);
    }

    Place new_scratch(Bytes bytes) {
        constexpr Bytes cache_line = 64;
        const Bytes start =
            std::exchange(chain.scratch_row_bytes, chain.scratch_row_bytes + round_up(bytes, cache_line));
        return {{in_ub(start), bytes, bytes}, true};
    }

    std::span<const ChainLink> links_;
    std::vector<bool> has_one_reader_;  ///< for the results of each step
};

}  // namespace

RowChain build_chain(std::span<const ChainLink> links, std::span<const Producers> producers) {
    std::vector<Count> readers(links.size());
    for (const Producers& both : producers) {
        for (const ChainLink* producer : both) {
            if (producer != nullptr) ++readers[producer - links.data()];
        }
    }

    ChainBuilder builder(links);
    std::vector<Place> results(links.size());
    const auto place_of = [&](const RowOperand& source, const ChainLink* producer) {
        Place place = producer != nullptr ? results[producer - links.data()] : Place{source};
        if (!place.is_repeated) {
            place.bytes = source.bytes;
            place.is_repeated = source.is_repeated;
        }
        return place;
    };
    for (std::size_t index = 0; index < links.size(); ++index) {
        ChainLink link = links[index];
        const Place a = place_of(link.op.a, producers[index][0]);
        const Place b = place_of(link.op.b, producers[index][1]);
        if (const VectorOp* direct = direct_rounding(links.subspan(index));
            direct != nullptr && readers[index] == 1 && readers[index + 1] == 1) {
            link = links[index += 2];
            link.op.vector = direct;
        }
        results[index] = builder.add(link, readers[index], a, b);
    }
    return std::move(builder.chain);
}

}  // namespace cubesim
