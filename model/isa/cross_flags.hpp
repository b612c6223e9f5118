// The counters through which cores wait for one another. Every reader of a program keeps them with its own tokens.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "model/isa/program.hpp"

namespace cubesim {

/// The counters within a group, whose member 0 is its cube core. The cube's XSET reaches each vector core, and its
/// XWAIT needs an XSET from each. In Scope::pair, each vector core sends to both and hears from both. A Token says what
/// the setter had done; Token::join combines two.
template <class Token>
class CrossFlags {
public:
    explicit CrossFlags(std::size_t members) : members_(members), queues_(members > 1 ? members * members : 0) {}

    /// Returns how many sets are now pending on the fullest counter.
    Count set(std::size_t member, Count id, const Token& token, Scope scope = Scope::group) {
        Count pending = 0;
        for (std::size_t other = first_partner(member, scope); other < end_of_partners(member, scope); ++other) {
            queue(member, other, id).push_back(token);
            pending = std::max<Count>(pending, std::ssize(queue(member, other, id)));
        }
        return pending;
    }

    /// Nothing if the member has to wait.
    std::optional<Token> take(std::size_t member, Count id, Scope scope = Scope::group) {
        const std::size_t first = first_partner(member, scope);
        const std::size_t end = end_of_partners(member, scope);
        for (std::size_t other = first; other < end; ++other) {
            if (queue(other, member, id).empty()) return std::nullopt;
        }
        std::optional<Token> joined;
        for (std::size_t other = first; other < end; ++other) {
            std::vector<Token>& incoming = queue(other, member, id);
            if (!joined) joined = incoming.front();
            joined->join(incoming.front());
            incoming.erase(incoming.begin());
        }
        return joined;
    }

private:
    static bool talks_to_cube(std::size_t member, Scope scope) { return member > 0 && scope == Scope::group; }
    static std::size_t first_partner(std::size_t member, Scope scope) { return talks_to_cube(member, scope) ? 0 : 1; }
    std::size_t end_of_partners(std::size_t member, Scope scope) const {
        return talks_to_cube(member, scope) ? 1 : members_;
    }
    std::vector<Token>& queue(std::size_t from, std::size_t to, Count id) { return queues_[from * members_ + to][id]; }

    std::size_t members_;
    std::vector<std::array<std::vector<Token>, cross_flag_count>> queues_;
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
