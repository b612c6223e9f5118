#include "studies/device_settings.hpp"

#include "base/files/output_files.hpp"
#include "base/text.hpp"

namespace cubesim {

device::Settings read_device_settings(const Request& request) {
    device::Settings read{.platform = platform_of(request),
                          .retiled = request.op,
                          .tile = request.tile,
                          .timing = request.timing,
                          .chose_warm_weights = request.sources.contains("warm_weights"),
                          .chose_warm_code = request.sources.contains("warm_code"),
                          .values = request.values,
                          .tracing = request.tracing};
    for (const auto& [name, flag] : {std::pair{"strict", &read.strict}, {"check", &read.check}, {"log", &read.log}}) {
        read_variable(name, [flag = flag](std::string_view value) { *flag = parse_flag(value, "it"); });
    }
    for (const auto& [name, path] : {std::pair{"trace", &read.trace}, {"profile", &read.profile}}) {
        read_variable(name, [path = path](std::string_view value) {
            require_writable(*path = std::filesystem::absolute(value));
        });
    }
    require_writable({read.trace, read.profile}, input_files(request));
    return read;
}

}  // namespace cubesim
