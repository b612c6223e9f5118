#include "model/run/program_memo.hpp"

#include <atomic>

namespace cubesim {
namespace {

/// The steps that all memos together may keep. Long programs gain least, and have to leave half to short ones.
constexpr Count all_memo_room = 64 * mib / sizeof(ProgramMemo::Step);
constexpr Count most_steps_of_short_program = 8192;
std::atomic<Count> memo_room = all_memo_room;

}  // namespace

void ProgramMemo::keep(Steps steps, Count count) {
    const Count room_left = memo_room -= count;
    if (room_left < (count > most_steps_of_short_program ? all_memo_room / 2 : 0)) {
        memo_room += count;
        return;
    }
    const std::scoped_lock lock(mutex_);
    steps_.reset(new Steps(std::move(steps)), [count](const Steps* kept) {
        memo_room += count;
        delete kept;
    });
}

}  // namespace cubesim
