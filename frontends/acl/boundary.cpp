#include "frontends/acl/boundary.hpp"

#include <array>
#include <cstdio>
#include <map>
#include <set>
#include <utility>

#include "base/numbers/float_environment.hpp"
#include "device/runtime_lock.hpp"
#include "studies/device_settings.hpp"
#include "studies/study_options.hpp"

namespace cubesim::acl {
namespace {

constexpr std::size_t max_messages_of_a_kind = 20;

/// The messages of each kind that have been printed.
using Printed = std::map<std::string, std::set<std::string>>;

/// Messages are of one kind if they differ only in numbers and shapes. The digits of a name, as in x1, are no number.
std::string kind_of(std::string_view message) {
    std::string kind;
    const auto is_letter = [](char each) { return each >= 'A'; };
    for (const char each : message) {
        const bool is_digit = each >= '0' && each <= '9';
        const bool in_name = !kind.empty() && is_letter(kind.back());
        if (is_digit ? in_name : each != ',' && each != ' ' && each != '-') kind += each;
        if (each == ' ' && in_name) kind += each;
    }
    return kind;
}

/// `key` tells the message from those that have been printed.
void print_once(const char* severity, const std::string& key, std::string_view message) {
    std::set<std::string>& printed = immortal<Printed>()[kind_of(key)];
    if (printed.size() == max_messages_of_a_kind || !printed.insert(key).second) return;
    std::string lines = fmt::format("cubesim: {}: {}: {}\n", severity, current_call(), message);
    if (printed.size() == max_messages_of_a_kind)
        lines +=
            fmt::format("cubesim: that is the limit of {} such {}s, so no more are shown\n", printed.size(), severity);
    std::fputs(lines.c_str(), stderr);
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

int status_of(const std::exception& error, int invalid) {
    const bool is_operator = invalid == ACLNN_ERR_PARAM_INVALID;
    if (const auto* fault = dynamic_cast<const DeviceError*>(&error)) return fault->status;
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return static_cast<int>(refusal->status());
    if (dynamic_cast<const NotModelled*>(&error) != nullptr) return CUBESIM_ERR_NOT_MODELLED;
    if (dynamic_cast<const InputError*>(&error) != nullptr) return invalid;
    return is_operator ? ACLNN_ERR_INNER : ACL_ERROR_RT_AICORE_EXCEPTION;
}

}  // namespace

Session& session() {
    if (runtime().session) return *runtime().session;
    return runtime().session.emplace(read_device_settings(request_for_study("device", {})),
                                     [](const std::string& message) { print_once("warning", message, message); });
}

void restart_session() {
    runtime().session.reset();
    immortal<Printed>().clear();
    session();
}

void require_open() {
    runtime().context();
    if (is_finalised)
        throw DeviceError(status::no_context, "aclFinalize has been called: call aclInit and aclrtSetDevice again");
    session();
}

aclError handle_call(const char* function, const Body& body) noexcept {
    return guarded(function, ACL_ERROR_RT_PARAM_INVALID, [&] {
        session();
        body();
    });
}

aclError context_call(const char* function, const Body& body) noexcept {
    return handle_call(function, [&] {
        require_open();
        body();
    });
}

int guarded(const char* function, int invalid, const Body& body) noexcept try {
    const RuntimeLock lock(function);
    try {
        const DefaultFloatEnvironment environment;
        body();
        return ACL_SUCCESS;
    } catch (const Answer& answer) {
        return record(function, answer.status, answer.what());
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        // Programs seldom ask for the message, and one that has never seen the call fail may not look at its status.
        print_once("error", fmt::format("{}: {}", function, error.what()), error.what());
        return record(function, status_of(error, invalid), error.what());
    }
} catch (const std::exception&) {
    std::fprintf(stderr, "cubesim: error: %s: the host is out of memory\n", function);
    return record(function, invalid == ACLNN_ERR_PARAM_INVALID ? ACLNN_ERR_RUNTIME_ERROR : ACL_ERROR_BAD_ALLOC,
                  "the host is out of memory");
}

}  // namespace cubesim::acl

const char* aclGetRecentErrMsg() {
    using namespace cubesim::acl;
    returned_error = std::exchange(recent_error, {});
    return returned_error.front() == '\0' ? nullptr : returned_error.data();
}
