// The calls that start and end the runtime, and that choose devices and contexts. All devices have the same chip.
#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "frontends/acl/runtime/runtime.hpp"
#include "frontends/acl/session.hpp"

namespace cubesim::acl {
namespace {

/// As in an Atlas 800 server.
constexpr DeviceId installed_devices = 8;

bool is_initialised = false;

/// The list counts up to its first entry that names no further device.
DeviceId visible_devices() {
    const char* list = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (list == nullptr || *list == '\0') return installed_devices;
    std::set<char> seen;
    for (const std::string_view id : split(list, ',')) {
        if (id.size() != 1 || id[0] < '0' || id[0] >= '0' + installed_devices || !seen.insert(id[0]).second) break;
    }
    return static_cast<DeviceId>(seen.size());
}

Device& device_numbered(DeviceId device) {
    if (const DeviceId count = visible_devices(); device < 0 || device >= count) {
        throw Fault(ACL_ERROR_RT_INVALID_DEVICEID, "deviceId is {}, but there are {} devices{}, numbered from 0",
                    device, count, count < installed_devices ? " in ASCEND_RT_VISIBLE_DEVICES" : "");
    }
    return runtime().devices[device];
}

Device& device_to_use(DeviceId device) {
    if (runtime().is_finalised) throw Fault(ACL_ERROR_UNINITIALIZE, "aclFinalize has been called: call aclInit again");
    return device_numbered(device);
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
            device = std::clamp<Count>(parse_integer(id, "default_device"), -1, installed_devices);
        }
    } catch (const std::exception& error) {
        session().complain(fmt::format("{} is ignored, since it cannot be read: {}", path, error.what()));
    }
    if (device) device_numbered(*device);
    return device;
}

aclError reset_device(const char* function, DeviceId id, bool whoever_uses_it) {
    return runtime_call(function, [&] {
        Device& device = device_numbered(id);
        if (device.users == 0)
            throw Fault(ACL_ERROR_RT_CONTEXT_RELEASE_ERROR,
                        "device {} is not set: reset it once for each aclrtSetDevice", id);
        device.users = whoever_uses_it ? 0 : device.users - 1;
        if (device.users == 0) runtime().destroy_context(device.default_context);
    });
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
        if (std::exchange(state.is_finalised, false)) state.destroy_all_contexts();  // the chip may be another now
        is_initialised = true;
    });
}

// It releases nothing, so destructors that run later can still free what they own.
aclError aclFinalize() {
    return runtime_call(__func__, [] {
        Runtime& state = runtime();
        if (std::exchange(state.is_finalised, true))
            throw Answer(ACL_ERROR_REPEAT_FINALIZE, "it has been called before");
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
    return runtime_call(__func__, [&] {
        device_to_use(id);
        runtime().use_device(id);
    });
}

aclError aclrtResetDevice(int32_t device) { return reset_device(__func__, device, false); }
aclError aclrtResetDeviceForce(int32_t device) { return reset_device(__func__, device, true); }

aclError aclrtGetDevice(int32_t* device) {
    return runtime_call(__func__, [&] {
        required(device, "deviceId", ACL_ERROR_INVALID_PARAM) =
            runtime().contexts.at(context_asked_for(), "context")->device;
    });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
    return runtime_call(__func__, [&] { required(count, "count", ACL_ERROR_INVALID_PARAM) = visible_devices(); });
}

aclError aclrtGetRunMode(aclrtRunMode* mode) {
    return runtime_call(__func__, [&] { required(mode, "runMode", ACL_ERROR_INVALID_PARAM) = ACL_HOST; });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
    return runtime_call(__func__, [&] {
        aclrtContext& handle = required(context, "context", ACL_ERROR_INVALID_PARAM);
        device_to_use(device);
        handle = runtime().contexts.add({device});
        runtime().make_current(handle);
    });
}

aclError aclrtDestroyContext(aclrtContext context) {
    return runtime_call(__func__, [&] {
        if (runtime().devices[runtime().contexts.at(context, "context")->device].default_context == context)
            throw cubesim::InputError("a device's default context cannot be destroyed: call aclrtResetDevice");
        runtime().destroy_context(context);
    });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
    return runtime_call(__func__, [&] { runtime().make_current(context); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
    return runtime_call(__func__, [&] { required(context, "context", ACL_ERROR_INVALID_PARAM) = context_asked_for(); });
}
