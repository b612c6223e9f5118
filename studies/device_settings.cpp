#include "studies/device_settings.hpp"

#include <cstdlib>
#include <locale>
#include <tuple>

#include "base/files/output_files.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

/// Calls `take` with the value of CUBESIM_NAME, if it has one.
void read_variable(std::string_view name, const std::function<void(std::string_view)>& take) {
    std::string variable = fmt::format("CUBESIM_{}", name);
    for (char& letter : variable) letter = letter == '-' ? '_' : std::toupper(letter, std::locale::classic());
    const char* value = std::getenv(variable.c_str());
    try {
        if (value != nullptr && *value != '\0') take(value);
    } catch (const InputError& error) {
        throw InputError("{}: {}", variable, error.what());
    }
}

}  // namespace

device::Settings read_device_settings(Request& request, const Fields& options) {
    device::Settings read;
    for (const RequestField& field : request_fields()) {
        if (field.topic != Topic::problem)
            read_variable(field.name, [&](std::string_view value) { field.set(request, value); });
    }
    read_variable("soc", load_soc);
    for (const TraceField& field : trace_fields)
        read_variable(field.name, [&](std::string_view value) { field.set(read.tracing, value); });
    for (const auto& [name, flag] : {std::pair{"strict", &read.strict}, {"check", &read.check}, {"log", &read.log}}) {
        read_variable(name, [flag = flag](std::string_view value) { *flag = parse_flag(value, "it"); });
    }
    for (const auto& [name, path] : {std::pair{"trace", &read.trace}, {"profile", &read.profile}}) {
        read_variable(name, [path = path](std::string_view value) {
            require_writable(*path = std::filesystem::absolute(value));
        });
    }
    for (const auto& [name, text] : options) set_field(request, name, text);
    require_writable({read.trace, read.profile}, input_files(request));
    read.platform = platform_of(request);
    std::tie(read.retiled, read.tile) = std::tie(request.op, request.tile);
    std::tie(read.timing, read.values) = std::tie(request.timing, request.values);
    return read;
}

}  // namespace cubesim
