#include "model/run/deferred_product.hpp"

#include <algorithm>
#include <cstring>

#include "model/host/row_product.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Parts of an operand start at a block, whatever its type.
constexpr Elements part_unit = fractal_depth(DType::int4);

/// With so few rows a product waits for B to arrive from memory, and no other block will want the same B.
constexpr Elements max_streaming_rows = 32;

constexpr std::size_t max_terms = 64;

struct PieceShape {
    Elements columns;
    Elements depth;
};

/// The size of B's panels. The part that a kernel works on should stay in the host's first cache, and one that is
/// streamed should come from long runs of memory.
PieceShape piece_shape(const OperandView& a, const OperandView& b) {
    const auto evenly = [](Elements all, Elements most) {
        return round_up(ceil_div(all, ceil_div(all, most)), part_unit);
    };
    if (a.lines() > max_streaming_rows) return {b.lines(), evenly(b.depth(), 384)};
    if (b.is_contiguous_in_depth()) return {part_unit, evenly(b.depth(), 512)};
    return {b.lines(), evenly(b.depth(), 128)};
}

/// A decode step has a row or a few in its one row of fractals. This many come before those that are all zero.
Elements rows_before_zeros(HostIsa isa, const Int8Product& a) {
    std::array<std::uint64_t, fractal_bytes / sizeof(std::uint64_t)> any{};
    vectorised(isa, [&any, a] {
        for (Fractals step = 0; step < a.depth; ++step) {
#pragma omp simd
            for (std::size_t word = 0; word < any.size(); ++word)
                any[word] |= load<std::uint64_t>(a.a + step * fractal_bytes, word);
        }
    });
    Elements rows = fractal_rows;
    while (rows > 1 && (any[4 * rows - 1] | any[4 * rows - 2] | any[4 * rows - 3] | any[4 * rows - 4]) == 0) --rows;
    return rows;
}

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
        std::byte* c = nullptr;
        bool accumulate = false;
    };

    PanelPipeline(HostIsa isa, Elements c_height) : isa_(isa), c_height_(c_height) {}

    void push(const Step& step) {
        if (waiting_) {
            Prefetcher next;
            if (step.a) step.a->add_to(next);
            step.b.add_to(next);
            run(next);
        }
        waiting_ = step;
    }
    void drain() {
        Prefetcher nothing;
        run(nothing);
    }

private:
    void run(Prefetcher& next) {
        const auto& [a, b, c, accumulate] = *waiting_;
        if (a) {
            a_ = *a;
            a_panel_ = nullptr;
        }
        if (accumulate && can_multiply_in_place(isa_, a_.view, b.view))
            return multiply_in_place(a_.view, b.view, {.c = c, .c_height = c_height_}, next);
        if (a_panel_ == nullptr) a_panel_ = a_.packed(isa_);
        Int8Product product = product_of_panels(a_.view, a_panel_, b.view, b.packed(isa_));
        product.c = c;
        product.c_height = c_height_;
        product.accumulate = accumulate;
        multiply(isa_, product, next);
    }

    HostIsa isa_;
    Elements c_height_;
    std::optional<Step> waiting_;
    PanelSource a_;
    const std::byte* a_panel_ = nullptr;
};

}  // namespace

bool DeferredProduct::Term::take(const Term& next) {
    if (next.a_is_input != a_is_input || !a.is_continued_by(next.a) || !b.is_continued_by(next.b)) return false;
    a.append(next.a);
    b.append(next.b);
    return true;
}

bool DeferredProduct::is_continued_by(const Mmad& op) const {
    return op.start == SumsFrom::l0c && op.c == first_.c && op.m == first_.m && op.n == first_.n &&
           op.operands == first_.operands && terms_.size() < max_terms;
}

bool DeferredProduct::defer(const Mmad& op, const std::optional<OperandView>& a, const OperandView& b,
                            CoreState& core) {
    if (!a && copies_.size() == 0) copies_ = ByteBuffer(4 * core.chip.soc.l0a_bytes);
    if (!is_continued_by(op) || (!a && copied_ + round_up(op.a_bytes(), fractal_bytes) > copies_.size())) settle(core);
    if (terms_.empty()) {
        first_ = op;
        bound_ = start_sums(op, core);
    }
    if (bound_ + largest_product * op.k > INT32_MAX) return false;
    bound_ += largest_product * op.k;

    // Either operand may end in zeros, which are left out.
    Term term{a ? *a : copy_of_a(op, core), b, a.has_value()};
    const Elements depth = std::min(term.a.depth(), b.depth());
    if (term.a.depth() != depth) term.a = term.a.part(0, term.a.lines(), 0, depth);
    if (b.depth() != depth) term.b = b.part(0, b.lines(), 0, depth);
    if (terms_.empty() || !terms_.back().take(term)) terms_.push_back(term);
    return true;
}

/// As NZ strips, so that the next MMAD's copy continues it.
OperandView DeferredProduct::copy_of_a(const Mmad& op, CoreState& core) {
    const Int8Product l0a{.a = core.at(Space::l0a, op.a), .rows = op.m, .depth = op.depth()};
    const Elements rows = op.m == fractal_rows ? rows_before_zeros(core.chip.host_isa, l0a) : op.m;
    const Bytes strip_bytes = rows * data_block_bytes;
    const Bytes step_bytes = op.is_vector_mode() ? data_block_bytes : fractal_bytes;
    std::byte* copy = copies_.data() + std::exchange(copied_, copied_ + l0a.depth * strip_bytes);
    vectorised(core.chip.host_isa, [=] {
        for (Elements row = 0; row < rows; ++row) {
            for (Fractals step = 0; step < l0a.depth; ++step)
                std::memcpy(copy + step * strip_bytes + row * data_block_bytes, l0a.a_row(row) + step * step_bytes,
                            data_block_bytes);
        }
    });
    return {{copy, rows, bytes_for(op.k, op.operands), data_block_bytes, strip_bytes}, false, op.operands};
}

void DeferredProduct::prepare(const Access& access, CoreState& core) {
    if (spans_meet(access, sums_access("c", Use::write, first_.c, first_.m, first_.n))) settle(core);
}

void DeferredProduct::settle(CoreState& core) {
    if (terms_.empty()) return;
    // Cores start at different depths and wrap around. In one piece, all of them ask for the same panels.
    if (terms_.size() > 1 && terms_.back().take(terms_.front())) terms_.erase(terms_.begin());
    multiply_terms(core);
    bound_sums(first_, core, bound_);
    terms_.clear();
    copied_ = 0;
}

void DeferredProduct::multiply_terms(CoreState& core) {
    std::byte* sums = core.at(Space::l0c, first_.c);
    bool has_sums = first_.start != SumsFrom::zero;
    if (!has_sums &&
        (terms_.front().a.lines() < std::max<Elements>(first_.m, 2) || terms_.front().b.lines() < first_.n)) {
        std::memset(sums, 0, sums_bytes(first_.m, first_.n));
        has_sums = true;
    }
    const auto source = [&](Side side, const OperandView& view, bool may_keep) {
        return PanelSource{side, view, may_keep ? panels_.find(side, view) : nullptr};
    };
    PanelPipeline pipeline(core.chip.host_isa, round_up(first_.m, fractal_rows));
    for (const auto& [a, b, a_is_input] : terms_) {
        const PieceShape piece = piece_shape(a, b);
        for (Elements depth = 0; depth < b.depth(); depth += piece.depth, has_sums = true) {
            std::optional rows = source(Side::a, a.part(0, a.lines(), depth, piece.depth), a_is_input && a.lines() > 1);
            for (Elements column = 0; column < b.lines(); column += piece.columns) {
                const OperandView columns = b.part(column, piece.columns, depth, piece.depth);
                pipeline.push({std::exchange(rows, std::nullopt),
                               source(Side::b, columns, a.lines() > max_streaming_rows),
                               sums + sum_row_offset(first_.m, 0, column), has_sums});
            }
        }
    }
    pipeline.drain();
}

}  // namespace cubesim
