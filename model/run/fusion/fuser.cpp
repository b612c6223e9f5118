#include "model/run/fusion/fuser.hpp"

#include <algorithm>
#include <boost/range/iterator_range_core.hpp>
#include <ranges>

#include "model/run/fusion/rolling.hpp"

namespace cubesim {
namespace {

/// How far back a chain looks for the operations that feed it.
constexpr std::size_t max_chain_reach = 48;

/// A chain that has no rows of its own is cut into rows of about this length.
constexpr Elements usual_row_lanes = 512;

/// An instruction, or several that have been rolled into an operation or a loop.
struct Item {
    FusedStep step;
    std::optional<RowOp> op;
    std::vector<Access> accesses;
    bool sets_register = false;
    bool is_taken = false;  ///< by a later item's chain
};

bool is_cross_flag(const Instruction& instruction) {
    return std::holds_alternative<CrossSet>(instruction) || std::holds_alternative<CrossWait>(instruction);
}

bool only_orders(const Instruction& instruction) {
    return std::visit([]<class Op>(const Op& /*op*/) { return OnlyOrders<Op> || std::is_same_v<Op, ScalarWork>; },
                      instruction);
}

void add_accesses(const RowOp& op, std::vector<Access>& accesses) {
    for (const RowOperand* operand : op.operands()) {
        if (operand->bytes > 0) accesses.push_back(op.access_of(*operand));
    }
}

Item item_of(const Instruction& instruction, FusedStep step) {
    Item item{.step = std::move(step),
              .sets_register =
                  std::holds_alternative<ScalarLoad>(instruction) || std::holds_alternative<ScalarOp>(instruction)};
    for_each_access(instruction, [&](const Access& access) { item.accesses.push_back(access); });
    return item;
}

/// `steps` has one for each operation.
void add_rolled(std::span<const RowOp> ops, std::span<const FusedStep> steps, std::vector<Item>& items) {
    std::size_t no_loop_before = 0;
    for (std::size_t next = 0; next < ops.size();) {
        const auto [op, length] = roll_matrix(ops.subspan(next));
        const auto loop = length > 2 || next < no_loop_before ? std::nullopt : roll_loop(ops.subspan(next));
        Item& item = items.emplace_back(Item{steps[next]});
        if (loop) {
            item.step.chain = RowChain::of(loop->rolled);
            no_loop_before = next + loop->length;
        }
        if (item.step.chain) {
            for (const ChainLink& link : loop->rolled) add_accesses(link.op, item.accesses);
            next += loop->length;
        } else {
            add_accesses(*(item.op = op), item.accesses);
            next += length;
        }
    }
}

/// Flags within a core order nothing here, and are left out.
std::vector<Item> items_of(std::span<const Instruction> instructions) {
    std::vector<Item> items;
    std::vector<RowOp> ops;
    std::vector<FusedStep> steps;
    std::size_t globals = 0;
    for (std::size_t position = 0; position < instructions.size(); ++position) {
        Instruction instruction = instructions[position];
        const FusedStep step{.position = position, .global = globals, .joins_cores = is_cross_flag(instruction)};
        if (global_address(instruction) != nullptr) ++globals;
        if (const std::optional<RowOp> op = RowOp::of(instructions[position], step.global)) {
            ops.push_back(*op);
            steps.push_back(step);
        } else if (step.joins_cores || !only_orders(instruction)) {
            add_rolled(std::exchange(ops, {}), std::exchange(steps, {}), items);
            items.push_back(item_of(instruction, step));
        }
    }
    add_rolled(ops, steps, items);
    return items;
}

bool must_precede(const Item& item, const Item& later) {
    if (later.sets_register && item.op->vector != nullptr && item.op->vector->scalar.source != Register::zero)
        return true;
    return std::ranges::any_of(item.accesses, [&](const Access& access) {
        return std::ranges::any_of(later.accesses, [&](const Access& other) {
            return (access.use != Use::read || other.use != Use::read) && may_overlap(access, other);
        });
    });
}

/// Goes back from the last operation of a chain, and draws in those whose results it takes row by row.
class ChainSearch {
public:
    ChainSearch(std::span<Item> items, const RowOp& last) : rows_(last.rows) {
        take(items.back(), last);
        const auto earlier = items.first(items.size() - 1).last(std::min(items.size() - 1, max_chain_reach));
        for (auto item = earlier.rbegin(); item != earlier.rend() && !item->step.joins_cores && has_open_sources();
             ++item) {
            if (!item->is_taken && !try_to_take(*item)) pass(*item);
        }
    }

    /// Leaves in `live` what it was before the chain. If the chain is not possible, it changes nothing.
    std::optional<RowChain> link(UbBytes& live);
    std::size_t size() const { return links_.size(); }

private:
    /// One that no operation of the chain produces so far.
    struct Source {
        RowOperand operand;
        Access access;
        bool is_open = true;  ///< nothing that was passed has written it
    };

    bool has_open_sources() const { return std::ranges::any_of(sources_, &Source::is_open); }

    void take(Item& item, const RowOp& op) {
        links_.insert(links_.begin(), {op});
        taken_.push_back(&item);
        for (const RowOperand* source : op.sources()) {
            if (source->bytes > 0 && !source->is_global()) sources_.push_back({*source, op.access_of(*source)});
        }
    }

    bool try_to_take(Item& item) {
        const std::optional<RowOp> op = item.op ? item.op->in_rows(rows_) : std::nullopt;
        if (!op) return false;
        const RowOperand& output = links_.back().op.dst;
        if (op->a.is_global() && output.is_global() && op->a.start.region == output.start.region) return false;
        const auto is_written = [&](const Source& source) {
            return may_overlap(source.access, op->access_of(op->dst));
        };
        const auto is_served = [&](const Source& source) {
            return !is_written(source) || (source.is_open && takes_rows_of(source.operand, *op));
        };
        if (std::ranges::none_of(sources_, is_written) || !std::ranges::all_of(sources_, is_served) ||
            std::ranges::any_of(passed_, [&](const Item* later) { return must_precede(item, *later); }))
            return false;
        std::erase_if(sources_, is_written);
        take(item, *op);
        return true;
    }

    void pass(const Item& item) {
        passed_.push_back(&item);
        for (const Access& access : item.accesses) {
            for (Source& source : sources_)
                source.is_open &= access.use == Use::read || !may_overlap(source.access, access);
        }
    }

    Count rows_;
    std::vector<ChainLink> links_;
    std::vector<Item*> taken_;
    std::vector<const Item*> passed_;
    std::vector<Source> sources_;
};

void for_each_interval(const Access& access, auto&& visit) {
    if (access.start.space == Space::ub)
        access.for_each_run([&](Bytes first, Bytes end) { visit(UbBytes::interval_type(first, end)); });
}

std::optional<RowChain> ChainSearch::link(UbBytes& live) {
    UbBytes written;
    for (ChainLink& link : std::views::reverse(links_)) {
        link.is_kept = link.op.dst.is_global();
        for_each_interval(link.op.access_of(link.op.dst), [&](auto bytes) {
            for (const auto& read : boost::make_iterator_range(live.equal_range(bytes)))
                link.is_kept |= !boost::icl::contains(written, read & bytes);
            written += bytes;
        });
    }
    std::optional<RowChain> chain = RowChain::of(links_);
    if (!chain) return chain;
    live -= written;
    for (const Source& source : sources_) for_each_interval(source.access, [&](auto bytes) { live += bytes; });
    for (Item* item : taken_) item->is_taken = true;
    return chain;
}

/// An operation of one row may be cut like an earlier one, or into any even rows.
std::vector<Count> ways_to_cut(std::span<const Item> items) {
    const RowOp& last = *items.back().op;
    std::vector<Count> ways{last.rows};
    if (last.rows > 1) return ways;
    const Elements lanes = last.vector != nullptr ? last.lanes : last.lanes / 2;
    for (Count rows = lanes / usual_row_lanes; rows > 1 && ways.size() == 1; --rows) {
        if (lanes % (rows * vector_lanes) == 0) ways.insert(ways.begin(), rows);
    }
    for (const Item& item : items.last(std::min(items.size(), max_chain_reach))) {
        if (item.op && !item.is_taken && std::ranges::count(ways, item.op->rows) == 0) ways.push_back(item.op->rows);
    }
    return ways;
}

/// The longest chain that ends with the last item.
std::optional<RowChain> chain_ending_at(std::span<Item> items, UbBytes& live) {
    const RowOp& last = *items.back().op;
    std::vector<ChainSearch> searches;
    for (const Count rows : ways_to_cut(items)) {
        if (const std::optional<RowOp> cut = last.in_rows(rows)) searches.emplace_back(items, *cut);
    }
    std::ranges::stable_sort(searches, std::greater(), &ChainSearch::size);
    searches.emplace_back(items.last(1), last);
    for (ChainSearch& search : searches) {
        if (std::optional<RowChain> chain = search.link(live)) return chain;
    }
    return std::nullopt;
}

}  // namespace

std::vector<FusedStep> fuse(std::span<const Instruction> instructions, UbBytes live) {
    std::vector<Item> items = items_of(instructions);
    std::vector<FusedStep> steps;
    for (std::size_t end = items.size(); end > 0; --end) {
        Item& item = items[end - 1];
        if (item.is_taken) continue;
        if (item.op) item.step.chain = chain_ending_at(std::span(items).first(end), live);
        for (const Access& access : item.accesses) {
            if (!item.is_taken && access.use != Use::write)
                for_each_interval(access, [&](auto bytes) { live += bytes; });
        }
        steps.push_back(std::move(item.step));
    }
    std::ranges::reverse(steps);
    return steps;
}

UbBytes live_at_start(std::span<const Instruction> instructions) {
    UbBytes live;
    for (const Instruction& instruction : std::views::reverse(instructions)) {
        // Other instructions may state more than they write.
        if (const std::optional<RowOp> op = RowOp::of(instruction, 0))
            for_each_interval(op->access_of(op->dst), [&](auto bytes) { live -= bytes; });
        for_each_access(instruction, [&](const Access& access) {
            if (access.use != Use::write) for_each_interval(access, [&](auto bytes) { live += bytes; });
        });
    }
    return live;
}

}  // namespace cubesim
