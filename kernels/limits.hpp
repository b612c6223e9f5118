// Calls that a device may accept and cubesim does not: modes that it lacks, and sizes well above any real layer's.
#pragma once

#include "base/error.hpp"
#include "model/chip/soc.hpp"

namespace cubesim {

/// Throws NotModelled unless the condition holds. A call that a device rejects gets a Refusal instead.
template <class... Args>
void require_modelled(bool holds, fmt::format_string<Args...> what, Args&&... args) {
    if (!holds) throw NotModelled("not modelled: {}", fmt::format(what, std::forward<Args>(args)...));
}

/// To a program it is one more call that is not modelled, and to the command line a size that was mistyped.
class BeyondLimit : public NotModelled {
public:
    explicit BeyondLimit(std::string_view limit) : NotModelled("beyond cubesim's limit: {}", limit) {}
};

struct CallSize {
    double rows = 0;  ///< batch x m, which may not fit an integer
    Elements k = 0;
    Elements n = 0;  ///< 0 for an operator that multiplies no matrices
};

/// The limits are the same for every operator. Throws BeyondLimit.
void require_within_limits(const CallSize& size);
/// Throws a Refusal, since no device could hold the call either.
void require_fits_memory(Bytes tensor_bytes, const Soc& soc);

}  // namespace cubesim
