// The matmuls that a program has launched, and the traces and profile that it asked to have of them.
#pragma once

#include "frontends/acl/streams.hpp"

namespace cubesim::acl {

/// The job that stands for all equal ones.
std::shared_ptr<TimedJob> timed_job(Job job);

/// Advances the stream's clock. The first launch of each job also runs the hazard check and writes a trace, if asked.
void record_launch(const std::shared_ptr<TimedJob>& job, DeviceStream& stream);

/// Writes the profile, if asked, and starts afresh.
void close_launch_log();

}  // namespace cubesim::acl
