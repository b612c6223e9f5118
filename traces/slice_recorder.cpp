#include "traces/slice_recorder.hpp"

#include <fmt/format.h>

#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// What the program says that the flag protects, if anything.
std::string_view purpose_of_wait(const Instruction& instruction) {
    if (const auto* flag = std::get_if<WaitFlag>(&instruction)) return flag->guards;
    return std::get<CrossWait>(instruction).guards;
}

}  // namespace

void SliceRecorder::launch_begins(const Launch& launch) {
    lines_.launch_begins(launch);
    timeline_cores_.clear();
    for (const CoreActivity& core : timeline_.launches[launch_].cores)
        timeline_cores_.push_back(timeline_.core_named(core.name));
    last_work_.assign(timeline_cores_.size(), {});
    started_.assign(timeline_cores_.size(), false);
    sets_.clear();
}

void SliceRecorder::launch_ends(Cycles /*end*/, std::size_t /*critical_core*/) {
    if (++launch_ < timeline_.launches.size()) return;
    store_.move_into(timeline_);
    timeline_.line_times = lines_.times(clock_mhz_);
}

/// Without its texts. Nothing for what lies outside the trace's scope.
std::optional<Slice> SliceRecorder::slice_for(const Issued& issued, Slice::Kind kind, Cycles start, Cycles end) {
    const std::size_t core = timeline_cores_[issued.core];
    const bool traced = timeline_.cores[core].traced;
    if (!traced && !timeline_.cores_dropped) return std::nullopt;
    if (!timeline_.options.window.meets(microseconds(start), microseconds(end))) return std::nullopt;
    if (!traced) {
        if (kind != Slice::Kind::set) ++timeline_.omitted_slices;
        return std::nullopt;
    }
    return Slice{.core = core,
                 .pipe = issued.pipe,
                 .kind = kind,
                 .start_us = microseconds(start),
                 .end_us = microseconds(end),
                 .line = issued.instruction.line,
                 .order = ++last_order_};
}

/// Until its first event, a core waits for the launch to reach it.
void SliceRecorder::note_start(const Issued& issued, Cycles when) {
    if (started_[issued.core]) return;
    started_[issued.core] = true;
    if (std::optional<Slice> slice = slice_for(issued, Slice::Kind::wait, 0, when)) {
        slice->pipe = Pipe::scalar;
        slice->line = 0;
        slice->name = "WAIT_LAUNCH";
        slice->detail = timeline_.launches[launch_].name;
        slice->reason = "waits for the launch to reach this core";
        store_.add(std::move(*slice));
    }
}

void SliceRecorder::work(const Issued& issued, Cycles start, Cycles end, Cause cause) {
    note_start(issued, start);
    if (!timeline_.sources.empty()) lines_.add(issued, end - start, 0);
    std::optional<Slice> slice = slice_for(issued, Slice::Kind::work, start, end);
    if (!slice) return;
    if (slice->start_us < store_.cut_us()) {
        slice->name = mnemonic_of(issued.instruction);
        slice->detail = describe(issued.instruction, regions_);
        last_work_[issued.core][issued.pipe] = {slice->name, cause, end};
    }
    store_.add(std::move(*slice));
}

void SliceRecorder::set(const Issued& issued, Cycles when, SignalId signal) {
    note_start(issued, when);
    if (store_.cut_us() < sets_cut_us_) {
        sets_cut_us_ = store_.cut_us();
        std::erase_if(sets_, [&](const auto& entry) { return entry.second.slice.start_us >= sets_cut_us_; });
    }
    std::optional<Slice> slice = slice_for(issued, Slice::Kind::set, when, when);
    if (!slice || slice->start_us >= sets_cut_us_) return;
    const Work& last = last_work_[issued.core][issued.pipe];
    sets_.emplace(signal,
                  Set{std::move(*slice), issued.instruction, last.end == when ? std::optional(last) : std::nullopt});
}

void SliceRecorder::wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) {
    note_start(issued, start);
    if (!timeline_.sources.empty()) lines_.add(issued, 0, end - start);
    std::optional<Slice> slice = slice_for(issued, Slice::Kind::wait, start, end);
    if (!slice) return;
    const auto found = sets_.find(signal);
    Set* set = found == sets_.end() ? nullptr : &found->second;
    if (slice->start_us < store_.cut_us()) {
        slice->detail = describe(issued.instruction, regions_);
        if (signal != no_signal) {
            slice->name = "WAIT_FLAG";
            slice->reason = reason_for(issued, set);
        } else if (std::holds_alternative<Barrier>(issued.instruction)) {
            slice->name = "WAIT_BARRIER";
            slice->reason = "waits for the work before the barrier to finish";
        } else {
            slice->name = "WAIT_UNIT_FLAG";
            slice->reason =
                issued.pipe == Pipe::cube ? "waits for FIXP to empty L0C" : "waits for CUBE to finish the first sums";
        }
        if (set != nullptr) add_arrow(*set, *slice);
    }
    store_.add(std::move(*slice));
}

/// Perfetto points an arrow at whichever of its two slices starts later. A wait starts before its SET, so its last
/// instant becomes a slice of its own.
void SliceRecorder::add_arrow(Set& set, const Slice& wait) {
    if (!std::exchange(set.drawn, true)) {
        Slice drawn = set.slice;
        drawn.name = "SET_FLAG";
        drawn.detail = describe(set.instruction, regions_);
        store_.add(std::move(drawn));
    }
    Slice release = wait;
    release.kind = Slice::Kind::release;
    release.start_us = wait.end_us;
    release.order = ++last_order_;
    release.set_order = set.slice.order;
    store_.add(std::move(release));
}

/// "L1 A ready: waits for MTE2 to finish ND2NZ (loads from DRAM)". Less is known where the SET is not traced.
std::string SliceRecorder::reason_for(const Issued& issued, const Set* set) const {
    const auto* local = std::get_if<WaitFlag>(&issued.instruction);
    std::string awaited = "another core";
    if (local != nullptr)
        awaited = name_of(local->from);
    else if (set != nullptr)
        awaited = fmt::format("{} of {}", name_of(set->slice.pipe), timeline_.cores[set->slice.core].name);
    if (set != nullptr && set->after)
        awaited += fmt::format(" to finish {} ({})", set->after->mnemonic, meaning_of(set->after->cause));
    else if (set != nullptr)
        awaited += " to reach the SET";
    const std::string_view purpose = purpose_of_wait(issued.instruction);
    return fmt::format("{}{}waits for {}", purpose, purpose.empty() ? "" : ": ", awaited);
}

}  // namespace cubesim
