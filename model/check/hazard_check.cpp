#include "model/check/hazard_check.hpp"

#include <algorithm>
#include <bitset>
#include <deque>
#include <limits>
#include <map>
#include <ranges>

#include "model/check/access_history.hpp"
#include "model/check/assumptions.hpp"
#include "model/check/ordering.hpp"
#include "model/check/overwrites.hpp"
#include "model/check/poison_tracker.hpp"
#include "model/run/launch_scheduler.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// The vendor's library puts a barrier behind an MMAD only if it has fewer fractals of sums than this.
constexpr Fractals min_self_ordering_fractals = 10;

/// Stands for the instruction in the touches of a cache line that goes back to global memory.
constexpr std::string_view write_back_mnemonic = "write-back";

// Which barriers a pipe needs is taken from what the vendor's kernels leave out. docs/reference/programs.md lists the
// cases.

bool lands_in_order(const Instruction& instruction, Pipe pipe) {
    const auto* mmad = std::get_if<Mmad>(&instruction);
    return mmad != nullptr ? sums_bytes(mmad->m, mmad->n) >= min_self_ordering_fractals * sum_fractal_bytes
                           : pipe == Pipe::mte1;
}

/// The vendor's source for the 310P has no barrier before a move or a store. That chip's compiler adds its own.
bool awaits_its_pipe(const Instruction& instruction, Pipe pipe, CoreKind core) {
    return core == CoreKind::unified && pipe != Pipe::mte2 &&
           (std::holds_alternative<Copy>(instruction) || std::holds_alternative<Gather>(instruction));
}

/// A pipe takes its operands in order, so it may overwrite what it has read. Its results land later.
bool is_ordered_by_pipe(const Touch& earlier, const Touch& touch) {
    return earlier.shares_pipe_with(touch) && (earlier.use == Use::read || earlier.lands_in_order ||
                                               touch.awaits_its_pipe || earlier.serial == touch.serial);
}

/// Calls visit(Access, AtomicElements) for the parts of an atomic COPY's target. Without its type, a COPY to an int8
/// tensor may be meant as int16, as such tensors also stand for plain bytes; it has to be sound in both readings.
void for_each_atomic_run(const Copy& copy, const auto& visit) {
    const bool has_pairs = copy.atomic_type != DType::int8 || !copy.states_atomic_type;
    const Bytes whole = round_down(copy.bytes, size_of(copy.atomic_type));
    for (Count burst = 0; burst < copy.bursts; ++burst) {
        const Address start = copy.dst + burst * copy.dst_pitch;
        if (whole > 0)
            visit({"dst", Use::atomic_add, start, whole}, {copy.atomic_type, has_pairs && start.offset % 2 != 0});
        if (whole < copy.bytes) visit({"dst", Use::atomic_add, start + whole, 1}, {DType::int8});
    }
}

/// What the groups of a launch share.
struct LaunchHistory {
    const CheckedProgram& program;
    const Launch& launch;
    ShadowMemory& memory;
    Assumptions& assumptions;
    CrossCounters counters;
    std::vector<AccessHistory> regions{program.regions().size()};
};

class GroupCheck final : public GroupFollower {
public:
    GroupCheck(LaunchHistory& shared, Count group)
        : shared_(shared), group_(group), ordering_(shared.program.soc(), shared.launch, group, shared.counters) {
        for (const CoreKind kind : shared.launch.members) cores_.emplace_back(shared.memory, kind);
    }

    std::size_t follow(std::size_t member, const Instruction& instruction, const CheckedStream& stream) override {
        const Pipe pipe = pipe_of(instruction);
        const auto gap = cores_[member].gaps.follow(instruction, pipe);
        const auto overwrite = cores_[member].overwrites.follow(instruction, pipe);
        if (const auto assumption = gap ? gap : overwrite) {
            ordering_.assume(member, pipe, *instruction.assumed_after);
            shared_.assumptions.note(*assumption, instruction.line);
        }
        const Serial serial = ordering_.issue(member, pipe, instruction, stream);
        const auto record = [&](const Access& access, AtomicElements elements) {
            const Touch touch{mnemonic_of(instruction),
                              instruction.line,
                              serial,
                              static_cast<std::int16_t>(group_),
                              static_cast<std::uint8_t>(member),
                              pipe,
                              access.use,
                              lands_in_order(instruction, pipe),
                              awaits_its_pipe(instruction, pipe, shared_.launch.members[member]),
                              elements};
            check(access, touch, instruction, stream);
        };
        for_each_access(instruction, [&](const Access& access) {
            const auto* copy = std::get_if<Copy>(&instruction);
            if (copy != nullptr && access.use == Use::atomic_add) return for_each_atomic_run(*copy, record);
            const auto* fixpipe = std::get_if<Fixpipe>(&instruction);
            const bool adds_sums = fixpipe != nullptr && access.use == Use::atomic_add;
            record(access, adds_sums ? AtomicElements{fixpipe->conversion.to} : AtomicElements{});
        });
        if (const auto* flush = std::get_if<ScalarFlush>(&instruction)) drop_lines(member, *flush, serial, stream);
        cores_[member].poison.follow(instruction);
        return 1;
    }

    void finish(std::size_t member, const CheckedStream& stream) override {
        ordering_.finish(member, stream);
        if (const std::optional<Count> line = ordering_.unit_flags().left_full(); line && member == 0)
            shared_.assumptions.note("the unit flags that this MMAD leaves set are cleared before the next kernel",
                                     *line);
        drop_lines(member, {}, std::numeric_limits<Serial>::max(), stream);
    }

private:
    /// A line in the scalar unit's cache, where it may stay until the launch ends.
    struct Fetch {
        VectorClock clock;
        Count line;
        std::bitset<scalar_cache_line_bytes> stored;
        VectorClock at_first_store;
        Count store_line = 0;
    };
    using CachedLines = std::map<std::pair<std::size_t, Count>, Fetch>;  ///< by region and number
    struct CheckedCore {
        CheckedCore(ShadowMemory& memory, CoreKind kind) : poison(memory, kind), gaps(kind) {}

        PoisonTracker poison;
        VendorsGaps gaps;
        RepeatedOverwrites overwrites{};
        std::array<AccessHistory, local_space_count> history;
        CachedLines cached_lines;
    };

    void check(const Access& access, const Touch& touch, const Instruction& instruction, const CheckedStream& stream) {
        const Address& start = access.start;
        AccessHistory* history = history_of(touch.member, start);
        if (history == nullptr) return;
        const VectorClock& clock = ordering_.clock(touch.member, touch.pipe);
        const Fetch* fetch =
            touch.pipe == Pipe::scalar && start.space == Space::gm ? &cache(access, touch, clock) : nullptr;
        bool rounds_in_any_order = false;
        history->record(access, touch, [&](const Touch& earlier, Bytes first, Bytes end) {
            if (has_finished(earlier, clock)) {
                if (fetch == nullptr || is_coherent(*fetch, touch, earlier)) return;
                if (touch.use == Use::write) throw lost_store(start, touch, earlier, stream);
                throw stream.fault(instruction, stale_read(start, *fetch, earlier, stream.text_of(instruction)),
                                   earlier.line);
            }
            if (is_ordered_by_pipe(earlier, touch)) return;
            if (earlier.mnemonic == write_back_mnemonic) throw lost_store(start, earlier, touch, stream);
            if (start.space == Space::l0c && shared_.launch.members[touch.member] == CoreKind::cube &&
                ordering_.unit_flags().has_seen(touch.pipe, earlier.pipe, earlier.serial, first, end))
                return;
            if (touch.use != Use::atomic_add || !touch.is_like(earlier))
                throw stream.fault(instruction, race(start, touch, earlier, instruction), earlier.line);
            rounds_in_any_order = true;
        });
        if (!rounds_in_any_order) return;
        shared_.assumptions.note(
            fmt::format("the order of the atomic {} adds to {} does not matter: nothing fixes it, "
                        "so their sums can round differently from run to run",
                        name_of(touch.elements.dtype), shared_.program.regions()[start.region].name),
            touch.line);
    }

    Fetch& cache(const Access& access, const Touch& touch, const VectorClock& clock) {
        const std::pair line{access.start.region, access.start.offset / scalar_cache_line_bytes};
        Fetch& fetch = cores_[touch.member].cached_lines.try_emplace(line, Fetch{clock, touch.line}).first->second;
        if (access.use == Use::read) return fetch;
        if (fetch.stored.none()) fetch.at_first_store = clock;
        fetch.store_line = touch.line;
        for (Bytes at = access.start.offset; at < access.end(); ++at) fetch.stored.set(at % scalar_cache_line_bytes);
        return fetch;
    }

    /// Whether a cached line holds what `earlier` wrote, or was still unchanged when `earlier` read past it.
    bool is_coherent(const Fetch& fetch, const Touch& touch, const Touch& earlier) const {
        return earlier.shares_pipe_with(touch) ||
               has_finished(earlier, earlier.use == Use::read ? fetch.at_first_store : fetch.clock);
    }

    void drop_lines(std::size_t member, const ScalarFlush& flush, Serial serial, const CheckedStream& stream) {
        CachedLines& lines = cores_[member].cached_lines;
        const auto [first, end] =
            flush.line ? lines.equal_range({flush.line->region, flush.line->offset / scalar_cache_line_bytes})
                       : std::pair(lines.begin(), lines.end());
        for (const auto& [place, fetch] : std::ranges::subrange(first, end)) {
            if (fetch.stored.none()) continue;
            write_back(in_gm(place.first, place.second * scalar_cache_line_bytes), fetch,
                       {write_back_mnemonic, fetch.store_line, serial, static_cast<std::int16_t>(group_),
                        static_cast<std::uint8_t>(member)},
                       stream);
        }
        lines.erase(first, end);
    }

    /// All of a line goes back. The bytes that no STORE has changed conflict only with writes, as if they were read.
    void write_back(const Address& line, const Fetch& fetch, Touch touch, const CheckedStream& stream) {
        for (Bytes first = 0, end = 0; first < scalar_cache_line_bytes; first = end) {
            while (end < scalar_cache_line_bytes && fetch.stored[end] == fetch.stored[first]) ++end;
            touch.use = fetch.stored[first] ? Use::write : Use::read;
            shared_.regions[line.region].record({"dst", touch.use, line + first, end - first}, touch,
                                                [&](const Touch& earlier, Bytes /*first*/, Bytes /*end*/) {
                                                    if (!is_coherent(fetch, touch, earlier))
                                                        throw lost_store(line + first, touch, earlier, stream);
                                                });
        }
    }

    /// Null for an input, which nothing writes.
    AccessHistory* history_of(std::size_t member, const Address& address) {
        if (address.space != Space::gm) return &cores_[member].history[static_cast<std::size_t>(address.space)];
        return shared_.program.regions()[address.region].is_input() ? nullptr : &shared_.regions[address.region];
    }

    bool has_finished(const Touch& earlier, const VectorClock& clock) const {
        if (earlier.group != group_ && !clock.others.groups) return false;
        const GroupClock& known = earlier.group == group_ ? clock.own : (*clock.others.groups)[earlier.group];
        return earlier.serial <= known.finished[earlier.member][earlier.pipe] ||
               (earlier.pipe == Pipe::fixpipe && earlier.use == Use::read && earlier.serial <= known.fixpipe_reads);
    }

    /// "the write by COPY (line 7) on MTE3 of core0.veccore0"
    std::string words_for(const Touch& touch) const {
        return fmt::format("the {} by {}{} on {} of {}", touch.use == Use::read ? "read" : "write", touch.mnemonic,
                           line_note(touch.line), name_of(touch.pipe),
                           shared_.launch.core_name(touch.group, touch.member));
    }

    [[gnu::cold]] std::string race(const Address& start, const Touch& touch, const Touch& earlier,
                                   const Instruction& instruction) const {
        const std::span<const Region> regions = shared_.program.regions();
        std::string words = fmt::format("race on {}: no {} orders {} after {}", describe(start, regions),
                                        earlier.shares_pipe_with(touch) ? "barrier" : "flag",
                                        describe(instruction, regions), words_for(earlier));
        if (touch.use == Use::atomic_add && earlier.use == Use::atomic_add) {
            words += "; atomic adds may come in any order only if they have one type and their elements coincide";
            if (touch.elements.dtype == DType::int8)
                words += ", and int8 goes in pairs unless you write 'atomic as int8'";
        }
        if (instruction.assumed_after)
            words +=
                "; an assumed order counts only where the vendor's 310P kernels need one, or for a transfer that "
                "overwrites its pipe's last";
        return words;
    }

    [[gnu::cold]] std::string stale_read(const Address& start, const Fetch& fetch, const Touch& earlier,
                                         std::string_view text) const {
        return fmt::format(
            "race on {}: {} can miss {}, as an earlier LOAD{} has put that line of {} bytes into the scalar unit's "
            "cache",
            describe(start, shared_.program.regions()), text, words_for(earlier), line_note(fetch.line),
            scalar_cache_line_bytes);
    }

    [[gnu::cold]] ProgramError lost_store(const Address& start, const Touch& store, Touch other,
                                          const CheckedStream& stream) const {
        if (other.mnemonic == write_back_mnemonic)
            other = {ScalarStore::mnemonic(), other.line, 0, other.group, other.member, other.pipe, Use::write};
        Instruction instruction;
        instruction.line = store.line;
        return stream.fault(
            instruction,
            fmt::format("race on {}: the STORE{} of {} goes through a cache line of {} bytes, which is fetched and "
                        "written back whole, and nothing keeps "
                        "that apart from {}. Give each core lines of its own, or store through UB, or FLUSH "
                        "(DataCacheCleanAndInvalid) and then synchronise",
                        describe(start, shared_.program.regions()), line_note(store.line),
                        shared_.launch.core_name(store.group, store.member), scalar_cache_line_bytes, words_for(other)),
            other.line);
    }

    LaunchHistory& shared_;
    Count group_;
    GroupOrdering ordering_;
    std::deque<CheckedCore> cores_;
};

/// Returns a doubt if it has had to lower the limits of a launch, so that what it has proved does not stand.
std::optional<ProgramError> check_launches(const CheckedProgram& program, std::span<WaitLimits> limits,
                                           Assumptions& assumptions, std::vector<PoisonRun>& poison) {
    ShadowMemory memory(program.soc(), program.regions());
    memory.mark_uninitialized(poison);
    std::optional<ProgramError> first_doubt;
    for (std::size_t index = 0; index < limits.size(); ++index) {
        const Launch& launch = program.launches()[index];
        LaunchHistory shared{program, launch, memory, assumptions, {launch, limits[index]}};
        follow_launch(program, launch, 1, [&](Count group) { return std::make_unique<GroupCheck>(shared, group); });
        std::optional<ProgramError> doubt = shared.counters.finish(assumptions);
        if (!first_doubt) first_doubt = std::move(doubt);
    }
    if (first_doubt) return first_doubt;
    memory.check_outputs();
    poison = memory.poison_in_allocations();
    return std::nullopt;
}

}  // namespace

std::vector<std::string> check_program(const Soc& soc, const Program& program, std::vector<PoisonRun>* poison) {
    constexpr Count max_attempts = 4;
    const CheckedProgram checked(soc, program);
    std::vector<WaitLimits> limits(program.launches.size());
    for (Count attempt = 1;; ++attempt) {
        Assumptions assumptions;
        std::vector<PoisonRun> unwanted;
        const std::optional<ProgramError> doubt =
            check_launches(checked, limits, assumptions, poison != nullptr ? *poison : unwanted);
        if (!unwanted.empty()) {
            assumptions.note(fmt::format("nothing uses {}, which is left with uninitialized bytes",
                                         describe(in_gm(unwanted[0].region, unwanted[0].first), program.regions)),
                             unwanted[0].line);
        }
        if (!doubt) return assumptions.sentences();
        if (attempt == max_attempts) throw ProgramError(*doubt);
    }
}

}  // namespace cubesim
