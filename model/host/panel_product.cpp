#include "model/host/panel_product.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "model/host/row_product.hpp"
#include "model/host/streamed_product.hpp"

namespace cubesim {
namespace {

/// With so few rows a product waits for B to arrive from memory, and few other blocks want the same B.
constexpr Elements max_memory_bound_rows = 32;

/// Less takes no longer to pack than to look up.
constexpr Bytes min_kept_bytes = 2 * kib;

struct PanelShape {
    Elements columns;
    Elements depth;
};

/// The size of B's panels. The 64 columns that a kernel works on should stay in the host's first cache, and a B that is
/// streamed should come in long runs of memory.
PanelShape panel_shape(const OperandView& a, const OperandView& b) {
    constexpr Elements unit = fractal_depth(DType::int4);  // so that a panel of either type starts at a block
    const auto at_most = [&](Elements depth) {
        return round_up(ceil_div(b.depth(), ceil_div(b.depth(), depth)), unit);
    };
    if (a.lines() > max_memory_bound_rows) return {b.lines(), at_most(384)};
    return b.is_contiguous_in_depth() ? PanelShape{unit, at_most(a.lines() <= max_rows_in_place ? 1024 : 512)}
                                      : PanelShape{b.lines(), at_most(128)};
}

bool shares_b(const ProductTerm& term) { return term.b_recurs && term.a.lines() > max_rows_in_place; }

/// A part of an operand, and its place in the cache if it has one.
struct PanelSource {
    Side side = Side::a;
    OperandView view;
    PanelCache::Panel* kept = nullptr;

    void add_to(Prefetcher& next) const {
        if (kept == nullptr || !kept->is_packed) next.add(view.stored);
        if (kept != nullptr) next.add(kept->bytes, panel_bytes(side, view));
    }

    /// A panel that is not kept lasts until this thread's next of the same side.
    const std::byte* packed(HostIsa isa) const {
        if (kept != nullptr) {
            std::call_once(kept->packing, [&] { pack_panel(isa, side, view, kept->bytes); });
            kept->is_packed.store(true, std::memory_order_relaxed);
            return kept->bytes;
        }
        thread_local std::array<ByteBuffer, 2> rooms;
        ByteBuffer& room = rooms[static_cast<std::size_t>(side)];
        if (const Bytes size = panel_bytes(side, view); room.size() < size) room = ByteBuffer(size);
        pack_panel(isa, side, view, room.data());
        return room.data();
    }
};

/// Multiplies panels one step after they are named, so that each product can fetch the operands of the next.
class PanelPipeline {
public:
    struct Step {
        std::optional<PanelSource> a;  ///< or the same as before
        PanelSource b;
        Int8Product sums;  ///< only says where they go
    };

    explicit PanelPipeline(HostIsa isa) : isa_(isa) {}

    void push(const Step& step) {
        if (waiting_) {
            Prefetcher next;
            if (step.a) step.a->add_to(next);
            step.b.add_to(next);
            run(*waiting_, next);
        }
        waiting_ = step;
    }
    void drain(const HostRows& wanted_next) {
        Prefetcher next;
        if (!wanted_next.is_empty()) next.add(wanted_next);
        if (waiting_) run(*waiting_, next);
    }

private:
    void run(const Step& step, Prefetcher& next) {
        if (step.a) {
            a_ = *step.a;
            a_panel_ = nullptr;
        }
        if (step.sums.accumulate && can_multiply_in_place(isa_, a_.view, step.b.view))
            return multiply_in_place(a_.view, step.b.view, step.sums, next);
        if (a_panel_ == nullptr) a_panel_ = a_.packed(isa_);
        Int8Product product = product_of_panels(a_.view, a_panel_, step.b.view, step.b.packed(isa_));
        product.c = step.sums.c;
        product.c_height = step.sums.c_height;
        product.accumulate = step.sums.accumulate;
        multiply(isa_, product, next);
    }

    HostIsa isa_;
    std::optional<Step> waiting_;
    PanelSource a_;
    const std::byte* a_panel_ = nullptr;
};

}  // namespace

bool ProductTerm::take(const ProductTerm& next) {
    if (next.a_is_input != a_is_input || !a.is_continued_by(next.a) || !b.is_continued_by(next.b)) return false;
    a.append(next.a);
    b.append(next.b);
    return true;
}

void multiply_terms(HostIsa isa, std::span<const ProductTerm> terms, PanelCache& panels, ProductSums sums) {
    const Int8Product block{.c = sums.start, .rows = sums.rows};
    const auto& first = terms.front();
    const bool streams = std::ranges::all_of(
        terms, [&](const ProductTerm& term) { return can_stream(isa, term.a, term.b) && !shares_b(term); });
    const bool first_writes_all =
        !streams && first.a.lines() == sums.rows && first.b.lines() >= sums.columns && sums.rows > max_rows_in_place;
    if (!first_writes_all && !std::exchange(sums.accumulate, true))
        std::fill(sums.start, block.c_row(0, ceil_div(sums.columns, fractal_rows)), std::byte{});
    if (streams) {
        for (const ProductTerm& term : terms) multiply_streamed(term.a, term.b, block);
        return;
    }

    const auto source = [&](Side side, const OperandView& view, bool may_keep) {
        const bool is_worth_finding = may_keep && view.stored.rows * view.stored.bytes >= min_kept_bytes;
        return PanelSource{side, view, is_worth_finding ? panels.find(side, view) : nullptr};
    };
    PanelPipeline pipeline(isa);
    for (const ProductTerm& term : terms) {
        const auto& [a, b, a_is_input, b_recurs] = term;
        const PanelShape shape = panel_shape(a, b);
        for (Elements depth = 0; depth < b.depth(); depth += shape.depth, sums.accumulate = true) {
            std::optional rows =
                source(Side::a, a.part(0, a.lines(), depth, shape.depth), a_is_input && a.lines() > max_rows_in_place);
            for (Elements column = 0; column < b.lines(); column += shape.columns) {
                pipeline.push({std::exchange(rows, std::nullopt),
                               source(Side::b, b.part(column, shape.columns, depth, shape.depth),
                                      a.lines() > max_memory_bound_rows || shares_b(term)),
                               {.c = block.c_row(0, column / fractal_rows),
                                .accumulate = sums.accumulate,
                                .c_height = block.c_height}});
            }
        }
    }
    pipeline.drain(sums.bound_for);
}

}  // namespace cubesim
