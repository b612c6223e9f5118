#include "base/host/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/interrupt.hpp"
#include "base/numbers/float_environment.hpp"

namespace cubesim {
namespace {

/// Ends a helper's work once another thread has failed or was interrupted.
struct Abandoned : std::exception {};

}  // namespace

int usable_processors() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallel_for(Count count, int threads, const std::function<void(Count)>& work) {
    std::atomic<Count> next = 0;
    std::atomic<bool> failed = false;
    const auto take_work = [&] {
        const DefaultFloatEnvironment environment;
        try {
            for (Count index = next++; index < count; index = next++) work(index);
        } catch (...) {
            failed = true;
            throw;
        }
    };
    std::vector<std::future<void>> helpers(std::clamp<Count>(count, 1, threads > 0 ? threads : usable_processors()) -
                                           1);
    for (std::future<void>& helper : helpers) {
        helper = std::async(std::launch::async, [&] {
            const InterruptPoller poller([&] {
                if (failed) throw Abandoned();
            });
            try {
                take_work();
            } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the thread that failed reports why
            }
        });
    }
    take_work();
    try {
        for (const std::future<void>& helper : helpers) {
            while (helper.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) check_interrupt();
        }
    } catch (...) {
        failed = true;
        throw;
    }
    for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace cubesim
