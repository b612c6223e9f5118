// Operator calls from Python. They are launches on a simulated device, with the drop-in libraries' settings and logs.
#include <unistd.h>

#include <map>

#include "base/host/poison.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/device/session.hpp"
#include "studies/device/turn.hpp"
#include "studies/run/planning.hpp"

namespace cubesim::python {
namespace {

constexpr std::size_t most_kept_devices = 64;

/// A session, for one set of options and environment variables.
struct ConfiguredDevice {
    Request request;
    DeviceSession session;
    std::vector<std::filesystem::file_time_type> file_times;  ///< of the SoC description and the banks, when read
};

std::vector<std::filesystem::file_time_type> file_times_of(const Request& request) {
    std::vector<std::filesystem::file_time_type> times;
    std::error_code not_a_file;
    for (const auto& file : input_files(request)) times.push_back(std::filesystem::last_write_time(file, not_a_file));
    return times;
}

/// The variables that settings and installed banks are read from, which a script may change between calls.
std::string relevant_environment() {
    std::string variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        for (const std::string_view prefix : {"CUBESIM_", "ASCEND_", "TUNE_BANK_"}) {
            if (**entry == prefix.front() && std::string_view(*entry).starts_with(prefix))
                variables.append(*entry) += '\0';
        }
    }
    return variables;
}

struct TimeStamp {
    Instant instant;
    ClockWatch watch;
};

/// All launches of the process take their turns on one stream. A Turn is only ever taken without the GIL.
class Launcher {
public:
    struct Launched {
        Tensors outputs;
        std::vector<std::string> warnings;
    };

    Launched launch(const Operator& op, const Values& values, Tensors inputs, const Fields& options,
                    const std::string& environment) {
        const std::shared_ptr<ConfiguredDevice> device = device_for(options, environment);
        Values stated = device->request.call;
        for (const auto& [name, value] : values) stated.set(name, value);
        std::shared_ptr<PlannedCall> planned;
        const LoadedPlan call = load_plan(op, std::move(stated), std::move(inputs), [&](const Call& made) {
            const Turn turn("cubesim");
            planned = device->session.plan(op, made);
            return planned->shared_plan();
        });
        ValueOptions arithmetic = device->request.values;
        arithmetic.overflow = device->session.overflow_mode();
        Launched launched{call.compute(arithmetic), call.warnings()};
        for (const auto& [slot, output] : launched.outputs) {
            const Bytes written = call.plan->use_of(slot)->used_bytes();
            poison(output.bytes.subspan(written), written);
        }
        const Turn turn("cubesim");
        now_ = device->session.launch(planned, clock_, now_, 0);
        clock_.skip_unless_watched();
        return launched;
    }

    TimeStamp now() {
        const Turn turn("cubesim");
        return {now_, clock_.watch()};
    }

    double milliseconds_between(const Instant& from, const Instant& to) {
        const Turn turn("cubesim");
        return clock_.microseconds_between(from, to) / 1e3;
    }

private:
    std::shared_ptr<ConfiguredDevice> device_for(const Fields& options, const std::string& environment) {
        const Turn turn("cubesim");
        if (devices_.size() >= most_kept_devices) devices_.clear();
        std::shared_ptr<ConfiguredDevice>& device = devices_[{options, environment}];
        if (device && device->file_times == file_times_of(device->request)) return device;
        DeviceSettings settings = read_device_settings();
        for (const auto& [name, text] : options) set_field(settings.request, name, text);
        const auto warned_by_python = [](const std::string& /*warning*/) {};
        return device = std::make_shared<ConfiguredDevice>(
                   ConfiguredDevice{settings.request, {settings, warned_by_python}, file_times_of(settings.request)});
    }

    std::map<std::pair<Fields, std::string>, std::shared_ptr<ConfiguredDevice>> devices_;
    DeviceClock clock_;
    Instant now_;
};

Launcher& launcher() {
    static auto* const instance = new Launcher;  // threads may outlive the interpreter
    return *instance;
}

/// The outputs in the order of their slots, the names of their types, and the warnings.
nb::tuple launch_operator(std::string_view name, const nb::dict& tensors, const nb::dict& given, const Fields& options,
                          bool as_torch) {
    const Operator& op = operator_named(name);
    Tensors inputs = borrowed_tensors(tensors);
    const Values values = values_from(given, op);
    const std::string environment = relevant_environment();
    const Launcher::Launched launched = [&] {
        const Unlocked unlocked;
        return launcher().launch(op, values, std::move(inputs), options, environment);
    }();
    nb::list outputs;
    nb::list dtypes;
    for (const auto& [slot, tensor] : launched.outputs) {
        outputs.append(exported(tensor, as_torch));
        dtypes.append(name_of(tensor.dtype));
    }
    return nb::make_tuple(outputs, dtypes, launched.warnings);
}

}  // namespace

void bind_operators(nb::module_& module) {
    module.def("launch", launch_operator);
    module.def("soc_name", [](const Fields& options) { return soc_of(request_from(options)).name; });
    module.def("is_310p", [](const Fields& options) { return soc_of(request_from(options)).is_310p(); });
    const nb::class_<TimeStamp> instant(module, "Instant");
    module.def("now", [] { return launcher().now(); }, WithoutGil());
    module.def(
        "milliseconds_between",
        [](const TimeStamp& from, const TimeStamp& to) {
            return launcher().milliseconds_between(from.instant, to.instant);
        },
        WithoutGil());
}

}  // namespace cubesim::python
