// A chip that runs a program in one random order, a step at a time. It is written from docs/reference/programs.md, and
// shares no code with the hazard check: it has no clocks, only queues, flags and counters.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace naive {

enum Pipe : std::uint8_t { S, MTE1, MTE2, MTE3, M, FIX, V, pipe_count };

/// Memory is cut into cells, each of which holds one number that stands for all of its bytes. Only `sums` has real
/// bytes, for atomic adds. Cells from `first_local` on belong to a core.
constexpr int sums = 0;
constexpr int first_local = 8;
constexpr int cell_count = 16;

/// Part of an instruction: it reads its cells at once, and its result lands at some later time.
struct Move {
    std::vector<int> from;
    int to = -1;
    int unit = -1;  ///< the cell of L0C whose unit flag it waits for
    bool hands_over = false;
    int adds_from_byte = 0;
    int element_bytes = 0;  ///< above 0, it adds four bytes atomically
};

/// A cube core and its vector cores signal each other. The other two are barriers among cores of one kind.
enum class Reach : std::uint8_t { group, chip, pair };

struct Op {
    enum Kind : std::uint8_t { work, load, store, flush, set, wait, bar, bar_all, xset, xwait } kind;
    Pipe pipe;
    std::string text;
    std::vector<Move> moves;
    int id = 0;
    Reach reach = Reach::group;
};

/// Member 0 of a group is a cube core, if `has_cube`.
struct Launch {
    int groups;
    int members;
    bool has_cube;
    std::vector<std::vector<Op>> cores;

    bool is_cube(int core) const { return has_cube && core % members == 0; }
};

struct Outcome {
    std::string fault;
    std::map<const Move*, std::uint64_t> read;
    std::map<const Move*, std::uint64_t> overwritten;
    std::vector<std::uint64_t> memory;

    bool operator==(const Outcome&) const = default;
};

class Chip {
public:
    explicit Chip(const Launch& launch) : launch_(launch), cores_(launch.cores.size()) {
        for (std::size_t cell = 0; cell < cell_count * cores_.size(); ++cell) outcome_.memory.push_back(mix(cell, 1));
    }

    /// Each actor has a rank, and the first that can move does. A slow one thus falls as far behind as it ever could.
    Outcome run(std::mt19937_64& random) {
        std::vector<std::tuple<int, Pipe, bool>> actors;
        for (int core = 0; core < std::ssize(cores_); ++core) {
            for (int pipe = 0; pipe < pipe_count; ++pipe) {
                if (pipe != S && std::ranges::count(launch_.cores[core], pipe, &Op::pipe) == 0) continue;
                actors.emplace_back(core, Pipe(pipe), false);
                if (pipe != S) actors.emplace_back(core, Pipe(pipe), true);
            }
        }
        std::ranges::shuffle(actors, random);
        const std::uint64_t patience = 4U << random() % 6;
        while (outcome_.fault.empty()) {
            const auto moved = std::ranges::find_if(actors, [&](const auto& actor) {
                const auto [core, pipe, lands] = actor;
                return lands ? land(core, pipe, random) : pipe == S ? issue(core) : start(core, pipe);
            });
            if (moved == actors.end()) {
                inspect_the_end();
                break;
            }
            if (random() % patience == 0) std::rotate(moved, moved + 1, actors.end());
        }
        return outcome_;
    }

private:
    /// A result on its way, or without a move, a flag that fires once all before it have landed.
    struct InFlight {
        const Op* op;
        const Move* move = nullptr;
        std::uint64_t value = 0;
    };
    struct Queue {
        std::deque<const Op*> waiting;
        std::size_t next_move = 0;
        std::deque<InFlight> in_flight;
    };
    enum class Unit : std::uint8_t { free, filling, full };
    struct Core {
        std::size_t issued = 0;
        std::array<Queue, pipe_count> pipes;
        std::map<int, int> flags;
        std::map<int, int> counters;
        std::map<std::pair<Reach, int>, int> uncollected;  ///< XSETs that wait for those of other cores
        std::array<Unit, cell_count> units{};
        std::map<int, std::uint64_t> cache;
        std::map<int, const Move*> dirty;  ///< the last store to each cached cell
    };

    static std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
        const std::uint64_t product = (a * 0x9E3779B97F4A7C15 + b + 1) * 0xD6E8FEB86659FD93;
        return product ^ product >> 29;
    }
    std::uint64_t& at(int core, int cell) {
        return outcome_.memory[(cell < first_local ? 0 : core) * cell_count + cell];
    }

    bool is_dirty(int cell) const {
        return std::ranges::any_of(cores_, [&](const Core& core) { return core.dirty.contains(cell); });
    }

    bool issue(int index) {
        Core& core = cores_[index];
        if (core.issued == launch_.cores[index].size()) return flush(index);
        const Op& op = launch_.cores[index][core.issued];
        if (op.kind == Op::bar_all) {
            if (!is_idle(core)) return false;
        } else if (op.kind == Op::xwait || (op.kind == Op::wait && op.pipe == S)) {
            if (!take((op.kind == Op::xwait ? core.counters : core.flags)[op.id])) return false;
        } else if (op.kind == Op::load) {
            const int cell = op.moves[0].from[0];
            const std::uint64_t value = core.cache.try_emplace(cell, at(index, cell)).first->second;
            if (value != at(index, cell) && !core.dirty.contains(cell)) outcome_.fault = "stale cache";
            outcome_.read[op.moves.data()] = value;
        } else if (op.kind == Op::store) {
            const int cell = op.moves[0].to;
            if (!core.dirty.contains(cell) && core.cache.contains(cell) && core.cache[cell] != at(index, cell))
                outcome_.fault = "stale cache";
            std::uint64_t& cached = core.cache.try_emplace(cell, at(index, cell)).first->second;
            cached = mix(cached, core.issued + 100 * index);
            core.dirty[cell] = op.moves.data();
        } else if (op.kind == Op::flush) {
            flush(index);
        } else {
            core.pipes[op.pipe].waiting.push_back(&op);
        }
        ++core.issued;
        return true;
    }

    bool flush(int index) {
        Core& core = cores_[index];
        for (const auto& [cell, store] : core.dirty)
            outcome_.overwritten[store] = std::exchange(at(index, cell), core.cache[cell]);
        core.cache.clear();
        return !std::exchange(core.dirty, {}).empty();
    }

    bool start(int index, Pipe pipe) {
        Core& core = cores_[index];
        Queue& queue = core.pipes[pipe];
        if (queue.waiting.empty()) return false;
        const Op& op = *queue.waiting.front();
        if (op.kind == Op::wait && !take(core.flags[op.id])) return false;
        if (op.kind == Op::bar && !queue.in_flight.empty()) return false;
        if (op.kind == Op::set || op.kind == Op::xset) queue.in_flight.push_back({&op});
        if (op.kind == Op::work) {
            const Move& move = op.moves[queue.next_move];
            if (move.unit >= 0) {
                Unit& unit = core.units[move.unit];
                if (unit != (pipe == M ? Unit::free : Unit::full)) return false;
                if (move.hands_over) unit = pipe == M ? Unit::filling : Unit::free;
            }
            auto value = reinterpret_cast<std::uintptr_t>(&move) - reinterpret_cast<std::uintptr_t>(&launch_);
            for (const int cell : move.from) {
                if (is_dirty(cell)) outcome_.fault = "stale memory";
                value = mix(value, at(index, cell));
            }
            outcome_.read[&move] = value;
            queue.in_flight.push_back({&op, &move, value});
            if (++queue.next_move < op.moves.size()) return true;
            queue.next_move = 0;
        }
        queue.waiting.pop_front();
        return true;
    }

    /// The results of MTE1 and of the cube land in order, and the others in any.
    bool land(int index, Pipe pipe, std::mt19937_64& random) {
        std::deque<InFlight>& in_flight = cores_[index].pipes[pipe].in_flight;
        if (in_flight.empty()) return false;
        auto which = in_flight.begin() + (pipe == MTE1 || pipe == M ? 0 : random() % in_flight.size());
        if (which->move == nullptr) which = in_flight.begin();
        const auto [op, move, value] = *which;
        in_flight.erase(which);
        if (op->kind == Op::set) ++cores_[index].flags[op->id];
        if (op->kind == Op::xset) fire(index, *op);
        if (move == nullptr) return true;
        if (is_dirty(move->to)) outcome_.fault = "stale memory";
        std::uint64_t& cell = at(index, move->to);
        if (move->element_bytes == 0) outcome_.overwritten[move] = cell;
        cell = move->element_bytes == 0 ? value : added(cell, value, *move);
        if (pipe == M && move->hands_over) cores_[index].units[move->unit] = Unit::full;
        return true;
    }

    static std::uint64_t added(std::uint64_t cell, std::uint64_t value, const Move& move) {
        for (int byte = move.adds_from_byte; byte < move.adds_from_byte + 4; byte += move.element_bytes) {
            const std::uint64_t mask = ((std::uint64_t{1} << 8 * move.element_bytes) - 1) << 8 * byte;
            cell = (cell & ~mask) | (((cell & mask) + (value & mask)) & mask);
        }
        return cell;
    }

    void fire(int index, const Op& op) {
        std::vector<Core*> senders;
        std::vector<Core*> receivers;
        for (int other = 0; other < std::ssize(cores_); ++other) {
            const bool same_kind = launch_.is_cube(other) == launch_.is_cube(index);
            if (op.reach != Reach::chip && other / launch_.members != index / launch_.members) continue;
            if (same_kind) senders.push_back(&cores_[other]);
            if (same_kind == (op.reach != Reach::group)) receivers.push_back(&cores_[other]);
        }
        const std::pair key(op.reach, op.id);
        if (++cores_[index].uncollected[key] > 15) outcome_.fault = "overflow";
        if (std::ranges::any_of(senders, [&](Core* core) { return core->uncollected[key] == 0; })) return;
        for (Core* core : senders) --core->uncollected[key];
        for (Core* core : receivers) {
            if (++core->counters[op.id] > 15) outcome_.fault = "overflow";
        }
    }

    static bool take(int& count) {
        if (count == 0) return false;
        --count;
        return true;
    }
    static bool is_idle(const Core& core) {
        return std::ranges::all_of(core.pipes, [](const Queue& q) { return q.waiting.empty() && q.in_flight.empty(); });
    }

    void inspect_the_end() {
        const auto any_set = [](const auto& counts) {
            return std::ranges::any_of(counts, [](const auto& each) { return each.second > 0; });
        };
        for (std::size_t index = 0; index < cores_.size(); ++index) {
            const Core& core = cores_[index];
            if (core.issued < launch_.cores[index].size() || !is_idle(core)) outcome_.fault = "deadlock";
            if (any_set(core.flags)) outcome_.fault = "left set";
        }
    }

    const Launch& launch_;
    std::vector<Core> cores_;
    Outcome outcome_;
};

}  // namespace naive
