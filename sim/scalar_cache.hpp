// The scalar unit's cache of global memory. A launch finds it empty.
#pragma once

#include <utility>
#include <vector>

#include "model/isa/instructions/scalar.hpp"

namespace cubesim {

/// Its associativity is not published. Here each line of a tensor has one place.
class ScalarCache {
public:
    explicit ScalarCache(Bytes capacity) : lines_(static_cast<std::size_t>(capacity / scalar_cache_line_bytes)) {}

    /// Brings the line in if it was not there.
    bool hits(const Address& address) {
        if (lines_ == 0) return false;
        tags_.resize(lines_, {0, -1});  // most kernels never get here
        const Tag tag{address.region, address.offset / scalar_cache_line_bytes};
        const std::size_t place = (address.region * region_spacing + static_cast<std::size_t>(tag.second)) % lines_;
        return std::exchange(tags_[place], tag) == tag;
    }

    void drop(const ScalarFlush& flush) {
        for (Tag& tag : tags_) {
            if (!flush.line || tag == Tag{flush.line->region, flush.line->offset / scalar_cache_line_bytes})
                tag.second = -1;
        }
    }

private:
    using Tag = std::pair<std::size_t, Count>;  ///< a region, and a line of it

    /// Tensors have no addresses here. This keeps those that are read side by side from always sharing their places.
    static constexpr std::size_t region_spacing = 61;

    std::size_t lines_;
    std::vector<Tag> tags_;
};

}  // namespace cubesim
