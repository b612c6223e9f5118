// Work is carried out as it is enqueued, which keeps every order that a program can ask for. Only time is deferred.
#pragma once

#include "acl/acl.h"
#include "frontends/acl/clock.hpp"

namespace cubesim::acl {

struct DeviceStream {
    Count id = 0;
    OverflowMode overflow = OverflowMode::inf_nan;
    DeviceTime time;  ///< when its work so far ends
};

/// Null is the default stream. Its time is brought up to the host's last wait. Throws Failure.
DeviceStream& stream_at(aclrtStream handle);

/// Forgets the default stream, and with it the jobs that have been timed.
void reset_default_stream();

}  // namespace cubesim::acl
