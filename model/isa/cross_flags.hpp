#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "model/isa/instruction.hpp"

namespace cubesim {

/// The counters between a cube core (member 0 of its group) and its vector cores. The cube's XSET reaches each of
/// them, and its XWAIT needs an XSET from each. A Token says what the setter had done; Token::join combines two.
template <class Token>
class CrossFlags {
public:
    explicit CrossFlags(std::size_t members) : links_(members - 1) {}

    /// Returns how many sets are now pending on the fullest counter.
    Count set(std::size_t member, Count id, const Token& token) {
        Count pending = 0;
        for (Link& link : links_of(member)) {
            std::vector<Token>& queue = member == 0 ? link.to_vector[id] : link.to_cube[id];
            queue.push_back(token);
            pending = std::max<Count>(pending, std::ssize(queue));
        }
        return pending;
    }

    /// Nothing if the member has to wait.
    std::optional<Token> take(std::size_t member, Count id) {
        const auto incoming = [&](Link& link) -> auto& { return member == 0 ? link.to_cube[id] : link.to_vector[id]; };
        if (std::ranges::any_of(links_of(member), [&](Link& link) { return incoming(link).empty(); }))
            return std::nullopt;
        std::optional<Token> joined;
        for (Link& link : links_of(member)) {
            if (!joined) joined = incoming(link).front();
            joined->join(incoming(link).front());
            incoming(link).erase(incoming(link).begin());
        }
        return joined;
    }

private:
    struct Link {
        std::array<std::vector<Token>, cross_flag_count> to_vector;
        std::array<std::vector<Token>, cross_flag_count> to_cube;
    };

    std::span<Link> links_of(std::size_t member) {
        return member == 0 ? std::span(links_) : std::span(&links_[member - 1], 1);
    }

    std::vector<Link> links_;
};

}  // namespace cubesim
