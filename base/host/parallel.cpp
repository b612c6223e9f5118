#include "base/host/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/numbers/float_environment.hpp"

namespace cubesim {

int usable_processors() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallel_for(Count count, int threads, const std::function<void(Count)>& work) {
    std::atomic<Count> next = 0;
    const auto take_work = [&] {
        const DefaultFloatEnvironment environment;
        for (Count index = next++; index < count; index = next++) work(index);
    };
    std::vector<std::future<void>> helpers(std::clamp<Count>(count, 1, threads > 0 ? threads : usable_processors()) -
                                           1);
    for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, take_work);
    take_work();
    for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace cubesim
