// Operator calls from Python. They are launches on a simulated device, with the drop-in libraries' settings and logs.
#include <nanobind/stl/tuple.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <map>

#include "base/host/poison.hpp"
#include "device/runtime.hpp"
#include "device/runtime_lock.hpp"
#include "frontends/python/binding/binding.hpp"
#include "frontends/python/binding/npu_driver.hpp"
#include "studies/device_settings.hpp"

namespace cubesim::python {
namespace {

using device::runtime;
using device::RuntimeLock;  // taken without the GIL, but see npu::attach

constexpr std::size_t max_kept_sessions = 64;

/// Of the call that this thread is making. Python's own filters decide how often each is shown.
thread_local std::vector<std::string> call_warnings;

std::vector<std::filesystem::file_time_type> file_times_of(const Request& request) {
    std::vector<std::filesystem::file_time_type> times;
    std::error_code not_a_file;
    for (const auto& file : input_files(request)) times.push_back(std::filesystem::last_write_time(file, not_a_file));
    return times;
}

/// An operator's tensors and arguments describe its call. Only a plain array does not say how a weight is held.
Request operator_request(const Fields& options) {
    Request request = request_for_study("device", options);
    for (const auto& [name, value] : request.call) {
        if (name != "x2_format") throw InputError("an operator takes no {}: its tensors and arguments say that", name);
    }
    return request;
}

/// For one set of options and environment variables.
struct ConfiguredSession {
    explicit ConfiguredSession(const Fields& options)
        : request(operator_request(options)),
          session(read_device_settings(request), [](const std::string& said) { call_warnings.push_back(said); }) {}

    Request request;
    device::Session session;
    std::vector<std::filesystem::file_time_type> file_times = file_times_of(request);  ///< of the SoC and the banks
};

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

std::shared_ptr<ConfiguredSession> session_for(const Fields& options, const std::string& environment) {
    const RuntimeLock lock("cubesim");
    auto& sessions = device::immortal<std::map<std::pair<Fields, std::string>, std::shared_ptr<ConfiguredSession>>>();
    if (sessions.size() >= max_kept_sessions) sessions.clear();
    std::shared_ptr<ConfiguredSession>& kept = sessions[{options, environment}];
    if (!kept || kept->file_times != file_times_of(kept->request)) kept = std::make_shared<ConfiguredSession>(options);
    return kept;
}

/// By the chip's name: a launch on one chip leaves nothing in another's L2. Needs the RuntimeLock.
auto& chip_histories() { return device::immortal<std::map<std::string, device::History>>(); }

void forget_tensor_at(std::uintptr_t address) {
    const RuntimeLock lock("cubesim");
    for (auto& [chip, history] : chip_histories()) history.forget({std::bit_cast<const std::byte*>(address), 1});
}

/// Values are computed outside the RuntimeLock, so several threads compute at once.
Tensors outputs_of(device::Session& session, const Operator& op, const Values& arguments, Tensors tensors,
                   std::optional<int> npu_index) {
    const Tensors inputs = npu_index ? tensors : Tensors();
    const Call call = op.call_from_tensors(arguments, tensors);
    const std::shared_ptr<device::PlannedCall> planned = [&] {
        const RuntimeLock lock("cubesim");
        return session.plan(op, call);
    }();
    const SharedPlan& plan = planned->plan;
    Tensors outputs = plan->allocate_outputs();
    for (const auto& [slot, output] : outputs) {
        const Bytes written = plan->use_of(slot)->used_bytes();
        poison(output.bytes.subspan(written), written);
        tensors.set(slot, output);
    }
    session.compute(*plan, tensors, session.overflow_mode());
    const RuntimeLock lock("cubesim");
    if (npu_index) {
        npu::launch_on_device(*npu_index, session, planned, inputs, tensors);
    } else {
        npu::launch_on_host(session, planned, tensors, chip_histories()[session.soc().name]);
    }
    return outputs;
}

struct TimeStamp {
    device::Instant instant;
    device::ClockWatch watch;
};

TimeStamp time_stamp_now() {
    const RuntimeLock lock("cubesim");
    return {runtime().end_of_host_launches, runtime().clock.watch()};
}

double milliseconds_between(const TimeStamp& from, const TimeStamp& to) {
    const RuntimeLock lock("cubesim");
    return runtime().clock.microseconds_between(from.instant, to.instant) / 1e3;
}

/// The outputs in the order of their slots, the names of their types, and the warnings.
std::tuple<nb::list, nb::list, std::vector<std::string>> launch_operator(std::string_view name, const nb::dict& tensors,
                                                                         const nb::dict& given, const Fields& options,
                                                                         bool as_torch, std::optional<int> npu_index) {
    const Operator& op = operator_named(name);
    Tensors inputs = borrowed_tensors(tensors);
    const Values values = values_from(given, op);
    const std::string environment = relevant_environment();
    call_warnings.clear();
    const Tensors launched = [&] {
        const Unlocked unlocked;
        return outputs_of(session_for(options, environment)->session, op, values, std::move(inputs), npu_index);
    }();
    nb::list outputs;
    nb::list dtypes;
    for (const auto& [slot, tensor] : launched) {
        outputs.append(exported(tensor, as_torch));
        dtypes.append(name_of(tensor.dtype));
    }
    return {outputs, dtypes, call_warnings};
}

}  // namespace

void bind_operators(nb::module_& module) {
    module.def("launch", launch_operator, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
               nb::arg("npu_index").none());
    module.def("forget_tensor_at", forget_tensor_at, WithoutGil());
    const nb::class_<TimeStamp> instant(module, "Instant");
    module.def("now", time_stamp_now, WithoutGil());
    module.def("milliseconds_between", milliseconds_between, WithoutGil());
}

}  // namespace cubesim::python
