// The documents of `run` and `tiling`, and the parts of them that other studies share.
#pragma once

#include "studies/document.hpp"
#include "studies/run/job.hpp"

namespace cubesim {

/// Under the names of the request's fields.
Json problem_json(const Problem& problem);

/// "m 512, k 4096, n 4096, per-token, bfloat16"
std::string problem_text(const Problem& problem);

/// The path, the kernel and every field.
Json tiling_json(const TilingChoice& choice);
Json counters_json(const Counters& counters);

/// The chip, the problem and the job's warnings.
Json job_document(const char* command, const Job& job);

Json tiling_document(const Job& job);

/// `timing` is null for a run that computed only values.
Json run_document(const Job& job, const TimingOptions& options, const Timing* timing);

}  // namespace cubesim
