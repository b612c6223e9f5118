// The calls that start and end the runtime, and that choose devices and contexts.
#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "frontends/acl/boundary.hpp"

namespace cubesim::acl {
namespace {

bool is_initialised = false;

DeviceId device_to_use(DeviceId device) {
    if (is_finalised) throw DeviceError(ACL_ERROR_UNINITIALIZE, "aclFinalize has been called: call aclInit again");
    require_visible(device);
    return device;
}

/// Of all that aclInit's file may configure, only `defaultDevice` changes what a program may do.
std::optional<DeviceId> default_device_in(const char* path) {
    if (path == nullptr || *path == '\0') return std::nullopt;
    std::optional<DeviceId> device;
    try {
        const std::string text = read_text_file(path, 10 * mib);
        const Json config = trimmed(text).empty() ? Json::object() : Json::parse(text);
        if (const Json::json_pointer key("/defaultDevice/default_device"); config.contains(key)) {
            const std::string id = config[key].is_string() ? config[key].get<std::string>() : config[key].dump();
            device = std::clamp<Count>(parse_integer(id, "default_device"), -1, INT32_MAX);
        }
    } catch (const std::exception& error) {
        session().complain(fmt::format("{} is ignored, since it cannot be read: {}", path, error.what()));
    }
    if (device) require_visible(*device);
    return device;
}

aclrtContext context_asked_for() {
    aclrtContext context = runtime().current_context();
    if (context == nullptr)
        throw Answer(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no context: call aclrtSetDevice first");
    return context;
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclInit(const char* config_path) {
    return runtime_call(__func__, [&] {
        if (is_initialised) throw Answer(ACL_ERROR_REPEAT_INITIALIZE, "it has been called before");
        restart_session();
        Runtime& state = runtime();
        state.default_device = default_device_in(config_path);
        if (std::exchange(is_finalised, false)) state.restart();  // the chip may be another now
        is_initialised = true;
    });
}

// It releases nothing, so destructors that run later can still free what they own.
aclError aclFinalize() {
    return runtime_call(__func__, [] {
        Runtime& state = runtime();
        if (std::exchange(is_finalised, true)) throw Answer(ACL_ERROR_REPEAT_FINALIZE, "it has been called before");
        is_initialised = false;
        state.default_device.reset();
        for (const auto& [handle, stream] : state.streams.all()) state.wait_for(state.end_of(*stream));
    });
}

aclnnStatus aclnnInit(const char* /*configPath*/) { return operator_call(__func__, session); }
aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }

const char* aclrtGetSocName() {
    struct SocNames : std::set<std::string> {};
    const char* name = nullptr;
    runtime_call(__func__, [&] { name = immortal<SocNames>().insert(session().soc().base).first->c_str(); });
    return name;
}

aclError aclrtSetDevice(int32_t id) {
    return runtime_call(__func__, [&] { runtime().set_device(device_to_use(id)); });
}
aclError aclrtResetDevice(int32_t id) {
    return runtime_call(__func__, [&] { runtime().reset_device(id, false); });
}
aclError aclrtResetDeviceForce(int32_t id) {
    return runtime_call(__func__, [&] { runtime().reset_device(id, true); });
}

aclError aclrtGetDevice(int32_t* device) {
    return runtime_call(__func__, [&] {
        required(device, "deviceId") = runtime().contexts.at(context_asked_for(), "context")->device;
    });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
    return runtime_call(__func__, [&] { required(count, "count") = visible_devices(); });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
    return runtime_call(__func__, [&] { required(mode, "runMode") = ACL_HOST; });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
    return runtime_call(__func__, [&] {
        aclrtContext& handle = required(context, "context");
        handle = runtime().contexts.add({device_to_use(device)});
        runtime().make_current(handle);
    });
}

aclError aclrtDestroyContext(aclrtContext context) {
    return runtime_call(__func__, [&] { runtime().destroy_context(context); });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    return runtime_call(__func__, [&] { runtime().make_current(context); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
    return runtime_call(__func__, [&] { required(context, "context") = context_asked_for(); });
}
