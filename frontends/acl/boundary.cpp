#include "frontends/acl/boundary.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/numbers/float_environment.hpp"
#include "kernels/call.hpp"
#include "model/launch_description.hpp"

namespace cubesim::acl {
namespace {

constexpr Count most_printed_faults = 100;

/// One call at a time. A thread that loops over calls cannot starve another, which holds `next` while it waits.
class CallTurn {
public:
    void lock() {
        const std::scoped_lock in_line(next_);
        running_.lock();
    }
    void unlock() { running_.unlock(); }

    /// A fork waits for its turn too, so that a child never inherits a call that is half done.
    void before_fork() {
        next_.lock();
        running_.lock();
    }
    void after_fork() {
        running_.unlock();
        next_.unlock();
    }

private:
    std::mutex next_;
    std::mutex running_;
};

CallTurn call_turn;
std::once_flag forks_take_turns;
const char* running_call = "";

/// Later than the simulator does the same, so that a fork takes the two locks in the order that a call does.
void make_forks_take_turns() {
    const auto after = [] { call_turn.after_fork(); };
    pthread_atfork([] { call_turn.before_fork(); }, after, after);
}

// Plain arrays, which outlive every destructor that might still call us.
using Message = std::array<char, 2048>;
thread_local Message recent_error{};
thread_local Message returned_error{};

int record(const char* function, int status, const char* message) {
    const bool is_parameter_error = status == ACLNN_ERR_PARAM_NULLPTR || status == ACLNN_ERR_PARAM_INVALID;
    std::snprintf(recent_error.data(), recent_error.size(), "%s%s: %s", is_parameter_error ? "EZ1001: " : "", function,
                  message);
    return status;
}

void print_fault(const char* function, const Fault& fault) {
    static std::atomic<Count> printed = 0;
    if (printed++ < most_printed_faults) std::fprintf(stderr, "cubesim: error: %s: %s\n", function, fault.what());
}

}  // namespace

int guarded(const char* function, int invalid, const std::function<void()>& body) noexcept {
    const bool is_operator = invalid == ACLNN_ERR_PARAM_INVALID;
    try {
        std::call_once(forks_take_turns, make_forks_take_turns);
        const std::scoped_lock turn(call_turn);
        running_call = function;
        const DefaultFloatEnvironment environment;
        body();
        return ACL_SUCCESS;
    } catch (const Fault& fault) {
        print_fault(function, fault);
        return record(function, fault.status.value_or(invalid), fault.what());
    } catch (const Failure& failure) {
        return record(function, failure.status, failure.what());
    } catch (const NotModelled& gap) {
        return record(function, CUBESIM_ERR_NOT_MODELLED, gap.what());
    } catch (const Refusal& refusal) {
        return record(function, static_cast<int>(refusal.status()), refusal.what());
    } catch (const InputError& error) {
        return record(function, invalid, error.what());
    } catch (const std::bad_alloc&) {
        return record(function, is_operator ? ACLNN_ERR_RUNTIME_ERROR : ACL_ERROR_BAD_ALLOC,
                      "the host is out of memory");
    } catch (const std::exception& error) {
        return record(function, is_operator ? ACLNN_ERR_INNER : ACL_ERROR_RT_AICORE_EXCEPTION, error.what());
    }
}

std::string_view current_call() { return running_call; }

void* new_handle() {
    // Far from any address that a program could have.
    static std::uintptr_t last = std::uintptr_t{0xAC1} << 48;
    return reinterpret_cast<void*>(last += alignof(std::max_align_t));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace cubesim::acl

const char* aclGetRecentErrMsg() {
    using namespace cubesim::acl;
    returned_error = std::exchange(recent_error, {});
    return returned_error.front() == '\0' ? nullptr : returned_error.data();
}
