// What a device's earlier launches have left in L2 and in the cores. It follows whole tensors, so it needs no
// simulation, and a launch has one of four times.
#pragma once

#include <compare>
#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "kernels/plan.hpp"

namespace cubesim::device {

/// What a launch finds.
struct Warmth {
    bool weights = false;
    bool code = false;

    auto operator<=>(const Warmth&) const = default;
};

/// What History needs to know of a plan.
struct Footprint {
    explicit Footprint(const Plan& plan);

    std::string kernel;                ///< the same for plans that run the same code
    std::vector<std::string> weights;  ///< by their slots' names
};

class History {
public:
    static constexpr std::size_t max_tensors = 4096;

    /// Returns what the launch finds, and notes what it leaves.
    Warmth add_launch(const Plan& plan, const Footprint& footprint, const Tensors& tensors);

    /// For memory that is freed.
    void forget(std::span<const std::byte> memory);

private:
    struct Resident {
        const std::byte* start;
        Bytes bytes;
        std::uint64_t sample;  ///< of a weight's values, since another may be copied or allocated in its place
    };
    using Places = std::map<const std::byte*, std::list<Resident>::iterator>;

    bool renew(const Resident& tensor);
    Places::iterator drop(Places::iterator place);

    std::list<Resident> by_age_;  ///< oldest first
    Places places_;
    Bytes bytes_ = 0;
    std::string last_kernel_;
};

}  // namespace cubesim::device
