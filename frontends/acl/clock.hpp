// Device time, worked out only when somebody asks for it.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "studies/run/job.hpp"

namespace cubesim::acl {

/// A job that is simulated at most once, however often it is launched.
class TimedJob {
public:
    TimedJob(Job job, const TimingOptions& options) : job(std::move(job)), options(options) {}

    const Timing& timing() {
        if (!timing_) timing_ = simulate_timing(job, options);
        return *timing_;
    }

    const Job job;
    const TimingOptions options;

private:
    std::optional<Timing> timing_;
};

/// A point on the simulated clock: the end of the longest of a few chains of launches. A chain is kept as a count of
/// each job, so a loop that launches for ever takes no more memory.
class DeviceTime {
public:
    void advance(const std::shared_ptr<TimedJob>& launch);
    /// Becomes the later of the two.
    void join(const DeviceTime& other);
    double microseconds() const;

private:
    using Chain = std::map<std::shared_ptr<TimedJob>, Count>;

    static bool contains(const Chain& longer, const Chain& shorter);
    static double length_us(const Chain& chain);

    std::vector<Chain> chains_{Chain{}};
};

}  // namespace cubesim::acl
