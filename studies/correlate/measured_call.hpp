// From a profile's launches to requests that simulate them, for any registered operator.
#pragma once

#include "studies/run/request.hpp"
#include "traces/profile_reader.hpp"

namespace cubesim {

/// The launches of `only`, or if that is null of every operator that can be timed. A table that names no operator is
/// of `only`, or else of the default one.
ProfileInterest interest_in(const Operator* only);

/// `request`, with the operator, the call and the options of this launch on this chip. Throws NotModelled or
/// InputError.
Request request_for(const MeasuredCase& measured, const Soc& soc, Request request);

}  // namespace cubesim
