#include "model/run/deferred_product.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "model/units/units.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_terms = 64;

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

}  // namespace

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
    ProductTerm term{a ? *a : copy_of_a(op, core), b, a.has_value()};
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

void DeferredProduct::prepare(const Access& access, CoreState& core, const HostRows& bound_for) {
    if (spans_meet(access, sums_access("c", Use::write, first_.c, first_.m, first_.n))) settle(core, bound_for);
}

void DeferredProduct::settle(CoreState& core, const HostRows& bound_for) {
    if (terms_.empty()) return;
    // Cores start at different depths and wrap around. In one piece, all of them ask for the same panels.
    if (terms_.size() > 1 && terms_.back().take(terms_.front())) terms_.erase(terms_.begin());
    terms_.front().b_recurs = std::exchange(last_b_, terms_.front().b) == terms_.front().b;
    multiply_terms(core.chip.host_isa, terms_, panels_,
                   {core.at(Space::l0c, first_.c), first_.m, first_.n, first_.start != SumsFrom::zero, bound_for});
    bound_sums(first_, core, bound_);
    terms_.clear();
    copied_ = 0;
}

}  // namespace cubesim
