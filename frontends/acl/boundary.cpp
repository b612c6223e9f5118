#include "frontends/acl/boundary.hpp"

#include <cstdio>
#include <mutex>
#include <set>

#include "base/numbers/float_environment.hpp"
#include "frontends/acl/settings.hpp"

namespace cubesim::acl {
namespace {

constexpr std::size_t most_warnings = 100;

std::mutex one_call_at_a_time;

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

}  // namespace

int guarded(const char* function, int invalid, const std::function<void()>& body) noexcept {
    const bool is_operator = invalid == ACLNN_ERR_PARAM_INVALID;
    try {
        const std::scoped_lock turn(one_call_at_a_time);
        const DefaultFloatEnvironment environment;
        body();
        return ACL_SUCCESS;
    } catch (const Failure& failure) {
        return record(function, failure.status, failure.what());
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

void warn(const std::string& message) {
    struct Said : std::set<std::string> {};
    auto& said = immortal<Said>();
    if (said.size() < most_warnings && said.insert(message).second)
        std::fprintf(stderr, "cubesim: warning: %s\n", message.c_str());
}

void complain(const std::string& message) {
    if (settings().strict) throw InputError("{} (CUBESIM_STRICT makes this an error)", message);
    warn(message);
}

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
