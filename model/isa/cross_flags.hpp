// The counters through which cores wait for one another. Every reader of a program keeps them with its own tokens.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "model/isa/program.hpp"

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

/// The barriers of a launch: one for each id among its cube cores, and one among its vector cores. A core's n-th XWAIT
/// passes when every core of its kind has issued its n-th XSET.
template <class Token>
class ChipBarriers {
public:
    explicit ChipBarriers(const Launch& launch) : launch_(launch), cores_(launch.groups * launch.members.size()) {}

    /// Returns whether this was the last core to arrive.
    bool arrive(Count group, std::size_t member, Count id, const Token& token) {
        std::vector<Round>& rounds = rounds_of(member, id);
        const std::size_t round = progress_of(group, member, id).reached++;
        if (round == rounds.size()) {
            rounds.push_back({token, launch_.groups * std::ranges::count(launch_.members, launch_.members[member])});
        } else {
            rounds[round].joined.join(token);
        }
        return --rounds[round].missing == 0;
    }

    /// Nothing if the core has to wait.
    std::optional<Token> pass(Count group, std::size_t member, Count id) {
        const std::vector<Round>& rounds = rounds_of(member, id);
        std::size_t& round = progress_of(group, member, id).passed;
        if (round == rounds.size() || rounds[round].missing > 0) return std::nullopt;
        return rounds[round++].joined;
    }

private:
    struct Round {
        Token joined;
        Count missing;
    };
    struct Progress {
        std::size_t reached = 0;
        std::size_t passed = 0;
    };

    std::vector<Round>& rounds_of(std::size_t member, Count id) {
        return rounds_[launch_.members[member] == CoreKind::vector ? 1 : 0][id];
    }
    Progress& progress_of(Count group, std::size_t member, Count id) {
        return cores_[group * launch_.members.size() + member][id];
    }

    const Launch& launch_;
    std::array<std::array<std::vector<Round>, cross_flag_count>, 2> rounds_;
    std::vector<std::array<Progress, cross_flag_count>> cores_;
};

}  // namespace cubesim
