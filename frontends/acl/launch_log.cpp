#include "frontends/acl/launch_log.hpp"

#include <cstdlib>
#include <set>

#include "base/files/output_files.hpp"
#include "frontends/acl/boundary.hpp"
#include "frontends/acl/settings.hpp"
#include "studies/run/run.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim::acl {
namespace {

constexpr Count most_traces = 16;

struct LoggedLaunch {
    std::shared_ptr<TimedJob> job;
    Count stream;
    double start_us;
};

struct LaunchLog {
    std::map<Problem, std::shared_ptr<TimedJob>> jobs;
    std::set<std::shared_ptr<TimedJob>> launched;
    std::vector<LoggedLaunch> profiled;
};

LaunchLog& launch_log() { return immortal<LaunchLog>(); }

/// trace.json for the first shape, then trace.2.json and so on.
std::filesystem::path trace_path(Count number) {
    std::filesystem::path path = settings().trace;
    if (number > most_traces && !path.empty()) warn(fmt::format("only the first {} shapes are traced", most_traces));
    if (number > most_traces || path.empty()) return {};
    return number == 1 ? path : path.replace_extension(fmt::format("{}{}", number, path.extension().string()));
}

}  // namespace

std::shared_ptr<TimedJob> timed_job(Job job) {
    std::shared_ptr<TimedJob>& known = launch_log().jobs[job.problem];
    if (!known) known = std::make_shared<TimedJob>(std::move(job), settings().request.timing);
    return known;
}

void record_launch(const std::shared_ptr<TimedJob>& job, DeviceStream& stream) {
    LaunchLog& log = launch_log();
    if (log.launched.insert(job).second) {
        const std::filesystem::path trace = trace_path(std::ssize(log.launched));
        if (settings().check || !trace.empty())
            run({std::make_shared<Job>(job->job)},
                {.timing = job->options, .timed = !trace.empty(), .checked = settings().check, .trace = trace});
    }
    if (!settings().profile.empty()) {
        // For programs that end without aclFinalize.
        [[maybe_unused]] static const int at_exit = std::atexit([] { runtime_call("exit", close_launch_log); });
        job->timing();
        log.profiled.push_back({job, stream.id, stream.time.microseconds()});
    }
    stream.time.advance(job);
}

void close_launch_log() {
    const LaunchLog log = std::exchange(launch_log(), {});
    if (log.profiled.empty()) return;
    std::string text = profile_header();
    for (Count task = 0; const auto& [timed, stream, start_us] : log.profiled) {
        text += profile_row({timed->job.soc, timed->job.problem, timed->timing(), timed->options.static_graph,
                             timed->options.warm_weights, task++, stream, start_us});
    }
    try {
        replace_file(settings().profile, text);
    } catch (const InputError& error) {
        warn(error.what());
        throw;
    }
}

}  // namespace cubesim::acl
