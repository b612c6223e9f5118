// Start and end, devices and contexts. All devices share one memory and one chip.
#include <algorithm>
#include <set>

#include "frontends/acl/boundary.hpp"
#include "frontends/acl/launch_log.hpp"
#include "frontends/acl/settings.hpp"

namespace cubesim::acl {
namespace {

/// As in an Atlas 800 server.
constexpr std::int32_t device_count = 8;

enum class Life : std::uint8_t { unborn, initialised, finalised };

struct Context {
    std::int32_t device;
};

struct Runtime {
    Life life = Life::unborn;
    Handles<Context> contexts{"context", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_CONTEXT_NULL};
    std::array<aclrtContext, device_count> default_contexts{};
    std::set<std::string> soc_names;  ///< keeps what aclrtGetSocName has returned
};

Runtime& runtime() { return immortal<Runtime>(); }

thread_local aclrtContext current_context = nullptr;

std::int32_t valid_device(std::int32_t device) {
    if (device < 0 || device >= device_count)
        throw Failure(ACL_ERROR_RT_INVALID_DEVICEID, "deviceId must be from 0 to {}, not {}", device_count - 1, device);
    return device;
}

const Context& context_in_use() {
    if (current_context == nullptr)
        throw Failure(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no device: call aclrtSetDevice first");
    return *runtime().contexts.at(current_context, "this thread's context");
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclInit(const char* /*configPath*/) {
    return runtime_call(__func__, [] {
        if (runtime().life == Life::initialised)
            throw Failure(ACL_ERROR_REPEAT_INITIALIZE, "it has been called before");
        close_launch_log();
        forget_settings();
        settings();
        runtime().life = Life::initialised;
    });
}

aclError aclFinalize() {
    return runtime_call(__func__, [] {
        if (std::exchange(runtime().life, Life::finalised) == Life::finalised)
            throw Failure(ACL_ERROR_REPEAT_FINALIZE, "it has been called before");
        reset_default_stream();
        close_launch_log();
    });
}

aclnnStatus aclnnInit(const char* /*configPath*/) { return operator_call(__func__, settings); }
aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }

const char* aclrtGetSocName() {
    const char* name = nullptr;
    runtime_call(__func__, [&] { name = runtime().soc_names.insert(settings().platform.soc.base).first->c_str(); });
    return name;
}

aclError aclrtSetDevice(int32_t device) {
    return runtime_call(__func__, [&] {
        aclrtContext& context = runtime().default_contexts.at(valid_device(device));
        if (context == nullptr) context = runtime().contexts.add({device});
        current_context = context;
    });
}

aclError aclrtResetDevice(int32_t device) {
    return runtime_call(__func__, [&] {
        if (current_context == runtime().default_contexts.at(valid_device(device))) current_context = nullptr;
    });
}

aclError aclrtGetDevice(int32_t* device) {
    return runtime_call(__func__,
                        [&] { required(device, "deviceId", ACL_ERROR_INVALID_PARAM) = context_in_use().device; });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
    return runtime_call(__func__, [&] { required(count, "count", ACL_ERROR_INVALID_PARAM) = device_count; });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
    return runtime_call(__func__, [&] { required(mode, "runMode", ACL_ERROR_INVALID_PARAM) = ACL_HOST; });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
    return runtime_call(__func__, [&] {
        aclrtContext& handle = required(context, "context", ACL_ERROR_INVALID_PARAM);
        current_context = handle = runtime().contexts.add({valid_device(device)});
    });
}

aclError aclrtDestroyContext(aclrtContext context) {
    return runtime_call(__func__, [&] {
        if (context != nullptr && std::ranges::count(runtime().default_contexts, context) > 0)
            throw cubesim::InputError("a device's default context cannot be destroyed");
        runtime().contexts.remove(context, "context");
        if (current_context == context) current_context = nullptr;
    });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    return runtime_call(__func__, [&] {
        runtime().contexts.at(context, "context");
        current_context = context;
    });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
    return runtime_call(__func__, [&] {
        context_in_use();
        required(context, "context", ACL_ERROR_INVALID_PARAM) = current_context;
    });
}
