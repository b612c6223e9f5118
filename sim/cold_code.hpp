// The start of a kernel. Its code is in no core's instruction cache, and all cores want the same lines at once.
#pragma once

#include <algorithm>

#include "model/chip/soc.hpp"

namespace cubesim {

/// Serves one core at a time, in the order of arrival. A few cores hardly meet there, since each runs the code of one
/// line before it asks for the next. With more, the start-up of all grows in proportion to their number.
class CodePort {
public:
    explicit CodePort(const Soc& soc) : soc_(soc) {}

    /// Returns when the core has the instructions that it asks for at `now`.
    Cycles fetch(double instructions, Cycles now) {
        const double lines = instructions / instructions_per_line(soc_);
        free_at_ = std::max(free_at_, now) + lines * soc_.cycles_in_ns(soc_.code_line_ns);
        return free_at_ + lines * soc_.code_latency;
    }

    static double instructions_per_line(const Soc& soc) { return soc.l2_line_bytes / instruction_bytes; }

private:
    static constexpr double instruction_bytes = 4;

    const Soc& soc_;
    Cycles free_at_ = 0;
};

}  // namespace cubesim
