#include "model/check/unit_flags.hpp"

#include <algorithm>
#include <utility>

namespace cubesim {
namespace {

/// The cube finishes its MMADs in order, and the fixpipe reads in order.
VectorClock with_progress(VectorClock clock, Pipe pipe, Serial serial) {
    Serial& progress = pipe == Pipe::cube ? clock.own.finished[0][pipe] : clock.own.fixpipe_reads;
    progress = std::max(progress, serial);
    return clock;
}

}  // namespace

std::optional<VectorClock> UnitFlags::pass(const Pass& pass, VectorClock& clock) {
    std::vector<Unit*>& units = passing_;
    units.clear();
    pass.sums.for_each_run([&](Bytes first, Bytes end) {
        for (Bytes at = first; at < end; at += unit_bytes) units.push_back(&units_[at / unit_bytes]);
    });
    const bool needs_full = pass.pipe == Pipe::fixpipe;
    if (std::ranges::count(units, !needs_full, &Unit::full) > 0) return std::nullopt;
    VectorClock at_start = take(units, pass.pipe, clock);
    if (!pass.hands_over) return at_start;

    const auto hand_over =
        std::make_shared<HandOver>(HandOver{with_progress(at_start, pass.pipe, pass.serial - 1),
                                            with_progress(clock, pass.pipe, pass.serial), std::ssize(units)});
    for (Unit* unit : units) {
        unit->full = !needs_full;
        unit->line = pass.line;
        unit->hand_over = hand_over;
        unit->handed_over[pass.pipe] = pass.serial;
    }
    return at_start;
}

VectorClock UnitFlags::take(std::span<Unit* const> units, Pipe pipe, VectorClock& clock) {
    VectorClock at_start = clock;
    std::optional<VectorClock> told_by_each;
    std::shared_ptr<HandOver> last;
    for (Unit* unit : units) {
        unit->seen[pipe] = unit->handed_over;
        const std::shared_ptr<HandOver> hand_over = std::exchange(unit->hand_over, nullptr);
        if (!told_by_each || hand_over != last) {
            const VectorClock told = hand_over ? hand_over->begun : VectorClock{};
            told_by_each = told_by_each.value_or(told);
            told_by_each->meet(told);
            clock.join(told);
            last = hand_over;
        }
        if (hand_over && --hand_over->untaken == 0) clock.join(hand_over->ended);
    }
    at_start.join(*told_by_each);
    return at_start;
}

bool UnitFlags::has_seen(Pipe pipe, Pipe other, Serial serial, Bytes first, Bytes end) const {
    return std::all_of(units_.begin() + first / unit_bytes, units_.begin() + ceil_div(end, unit_bytes),
                       [&](const Unit& unit) { return serial <= unit.seen[pipe][other]; });
}

std::optional<Count> UnitFlags::left_full() const {
    const auto full = std::ranges::find(units_, true, &Unit::full);
    return full == units_.end() ? std::nullopt : std::optional(full->line);
}

}  // namespace cubesim
