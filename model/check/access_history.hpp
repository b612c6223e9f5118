#pragma once

#include <functional>
#include <memory>

#include "model/isa/footprint.hpp"

namespace cubesim {

/// One instruction's access.
struct Touch {
    Count group = 0;
    std::size_t member = 0;
    Pipe pipe = Pipe::scalar;
    Count serial = 0;  ///< on that pipe
    Use use = Use::read;
    std::string_view mnemonic;

    bool operator==(const Touch&) const = default;
};

/// For each byte of a buffer, the last write and what each pipe has done to it since.
class AccessHistory {
public:
    AccessHistory();
    ~AccessHistory();

    /// Calls `conflicts` with each earlier touch that must come before this one, and then records this one.
    void record(const Access& access, const Touch& touch, const std::function<void(const Touch&)>& conflicts);

private:
    struct Intervals;
    std::unique_ptr<Intervals> intervals_;
};

}  // namespace cubesim
