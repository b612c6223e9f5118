#include "sim/simulator.hpp"

#include <algorithm>
#include <deque>

#include "base/interrupt.hpp"
#include "base/numbers/float_environment.hpp"
#include "sim/core.hpp"
#include "sim/kernel_session.hpp"
#include "sim/rounds.hpp"

namespace cubesim {
namespace {

/// Groups are started one after another. Lone vector cores go as many at a time as belong to one cube core.
Moment start_of(Count group, const Launch& launch, const Soc& soc) {
    const bool is_lone_vector_core = launch.members == std::vector{CoreKind::vector};
    const Count together = is_lone_vector_core ? std::max<Count>(soc.vector_cores / soc.cube_cores, 1) : 1;
    const Count turn = group / together + 1;
    Moment start;
    start.spend(soc.cycles_in_us(soc.launch_us + turn * soc.core_launch_us), Cause::launch);
    return start;
}

/// The modules of one launch.
class LaunchModel {
public:
    LaunchModel(const Soc& soc, const CheckedProgram& program, const Launch& launch, const TimingOptions& options,
                MemorySystem& memory, Observer* observer)
        : launch_(launch),
          chip_{soc, options, timing_.traffic, memory, CodePort(soc), {ChipBarriers<Signal>(launch)}, observer} {
        memory.begin_launch(launch.groups * std::ssize(launch.members), timing_.traffic);
        for (Count group = 0; group < launch.groups; ++group) {
            GroupFlags& flags = groups_.emplace_back(launch.members.size());
            const Moment start = start_of(group, launch, soc);
            for (std::size_t member = 0; member < launch.members.size(); ++member) {
                const Core::Place place{cores_.size(), group, member, flags, start};
                cores_.emplace_back(fmt::format("core{}", place.index).c_str(), chip_, place,
                                    program.open(launch, group, member));
            }
        }
    }

    Timing run() {
        if (chip_.observer != nullptr) chip_.observer->launch_begins(launch_);
        sc_core::sc_start();
        while (std::exchange(chip_.wants_break, false)) {
            session_.take_break();
            sc_core::sc_start();
        }
        if (chip_.failure) std::rethrow_exception(chip_.failure);
        require_all_finished();

        const auto last = std::ranges::max_element(cores_, {}, [](const Core& core) { return core.end().cycle; });
        Moment end = last->end();
        const Cost draining = chip_.memory.end_launch(end.cycle);
        end.spend(draining.busy, draining.cause);
        end.spent.penalties += draining.penalties;
        timing_.critical_core = core_name(last - cores_.begin());
        timing_.duration_us = end.cycle / chip_.soc.clock_mhz;
        std::ranges::transform(all_causes, timing_.cause_us.begin(),
                               [&](Cause cause) { return end.spent[cause] / chip_.soc.clock_mhz; });
        std::ranges::transform(all_penalties, timing_.penalty_us.begin(),
                               [&](Penalty penalty) { return end.spent.penalties[penalty] / chip_.soc.clock_mhz; });
        timing_.counters = counters();
        if (chip_.observer != nullptr) chip_.observer->launch_ends(end.cycle, last - cores_.begin());
        return std::move(timing_);
    }

private:
    std::string core_name(std::size_t index) const {
        return launch_.core_name(index / launch_.members.size(), index % launch_.members.size());
    }

    void require_all_finished() {
        std::vector<CheckedStream*> streams;
        streams.reserve(cores_.size());
        for (Core& core : cores_) streams.push_back(&core.stream());
        require_no_deadlock(streams);
    }

    /// As the profiler gives them: cycles are summed over the cores of a kind, and times are the mean of those cores.
    Counters counters() const {
        const Soc& soc = chip_.soc;
        const Count vector_cores = launch_.groups * std::ranges::count(launch_.members, CoreKind::vector);
        const bool is_mixed = launch_.members.front() != CoreKind::vector;
        Counters counters{.block_dim = launch_.groups, .mix_block_dim = is_mixed ? vector_cores : 0};
        for (std::size_t index = 0; index < cores_.size(); ++index) {
            const Core& core = cores_[index];
            const bool is_vector = launch_.members[index % launch_.members.size()] == CoreKind::vector;
            const double mean_us = 1 / soc.clock_mhz / (is_vector ? vector_cores : launch_.groups);
            const auto busy_us = [&](Pipe pipe) { return core.busy_cycles(pipe) * mean_us; };
            if (is_vector) {
                counters.aiv_total_cycles += core.lifetime();
                counters.aiv_time_us += core.lifetime() * mean_us;
                counters.aiv_scalar_us += busy_us(Pipe::scalar);
                counters.aiv_mte2_us += busy_us(Pipe::mte2);
                counters.aiv_mte3_us += busy_us(Pipe::mte3);
            } else {
                counters.aic_total_cycles += core.lifetime();
                counters.aicore_time_us += core.lifetime() * mean_us;
                counters.scalar_us += busy_us(Pipe::scalar);
                counters.mte2_us += busy_us(Pipe::mte2);
                counters.mte3_us += busy_us(Pipe::mte3);
            }
            counters.mte1_us += busy_us(Pipe::mte1);
            counters.mac_us += busy_us(Pipe::cube);
            counters.fixpipe_us += busy_us(Pipe::fixpipe);
            counters.vec_us += busy_us(Pipe::vector);
        }
        counters.cube_util_pct =
            100 * counters.aic_total_cycles / (soc.clock_mhz * soc.cube_cores * timing_.duration_us);
        return counters;
    }

    KernelSession session_;  // first, so that it outlives the modules
    const Launch& launch_;
    Timing timing_;
    Chip chip_;
    std::deque<GroupFlags> groups_;
    std::deque<Core> cores_;
};

}  // namespace

Timing simulate_program(const Soc& soc, const Program& program, const TimingOptions& options, Observer* observer) {
    const DefaultFloatEnvironment environment;
    const CheckedProgram checked(soc, program, [&](std::span<const Instruction> code) { return costs_of(code, soc); });
    if (const std::optional<Program> folded = in_rounds(program, checked)) {
        Timing timing = simulate_program(soc, *folded, options, observer);
        const Count groups = program.launches[program.main_launch].groups;
        timing.counters.mix_block_dim = timing.counters.mix_block_dim / timing.counters.block_dim * groups;
        timing.counters.block_dim = groups;
        return timing;
    }
    const TimingOptions conversion_options{.warm_weights = options.warm_weights,
                                           .cold_activations = options.cold_activations};
    MemorySystem memory(soc, program.regions, options);
    Timing timing;
    std::vector<ConversionTime> conversions;
    for (const Launch& launch : program.launches) {
        check_interrupt();
        if (&launch == &program.launches[program.main_launch]) {
            timing = LaunchModel(soc, checked, launch, options, memory, observer).run();
        } else {
            conversions.push_back(
                {launch.name,
                 LaunchModel(soc, checked, launch, conversion_options, memory, observer).run().duration_us});
        }
    }
    timing.conversions = std::move(conversions);
    return timing;
}

}  // namespace cubesim
