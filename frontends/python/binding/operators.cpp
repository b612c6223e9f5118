// Operator calls from Python. They are launches on a simulated device, with the drop-in libraries' settings and logs.
#include <nanobind/stl/tuple.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <tuple>

#include "base/host/lazy_poison.hpp"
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
    auto& sessions =
        device::immortal<std::map<std::tuple<Fields, std::string>, std::shared_ptr<ConfiguredSession>, std::less<>>>();
    const auto kept = sessions.find(std::tie(options, environment));
    if (kept != sessions.end() && kept->second->file_times == file_times_of(kept->second->request)) return kept->second;
    if (sessions.size() >= max_kept_sessions) sessions.clear();
    return sessions[{options, environment}] = std::make_shared<ConfiguredSession>(options);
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
    Tensors outputs;
    for (const TensorUse& use : plan->uses) {
        if (!use.slot.is_output()) continue;
        Tensor memory = bytes_poisoned_after(use.used_bytes(), use.bytes());
        outputs.set(use.slot, {use.shape, use.dtype, memory.bytes, std::move(memory.owner), use.format});
        tensors.set(use.slot, outputs[use.slot]);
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

/// The outputs in the order of their slots, the device that they belong on, and the warnings. `note_weight` is told the
/// address of a weight on the host, and what owns it.
std::tuple<nb::list, std::optional<int>, std::vector<std::string>> launch_operator(std::string_view name,
                                                                                   const nb::dict& tensors,
                                                                                   const nb::dict& given,
                                                                                   const Fields& options, bool as_torch,
                                                                                   const nb::callable& note_weight) {
    const Operator& op = operator_named(name);
    BorrowedTensors inputs(tensors);
    const std::optional<int> npu_index = inputs.npu_index();
    if (const Tensor& weight = inputs.tensors["x2"]; weight && !npu_index)
        note_weight(std::bit_cast<std::uintptr_t>(weight.bytes.data()), inputs.owner_of("x2"));
    const Values values = values_from(given, op);
    const std::string environment = relevant_environment();
    call_warnings.clear();
    const Tensors launched = [&] {
        const Unlocked unlocked;
        return outputs_of(session_for(options, environment)->session, op, values, std::move(inputs.tensors), npu_index);
    }();
    nb::list outputs;
    for (const auto& [slot, tensor] : launched) outputs.append(exported(tensor, as_torch));
    return {outputs, npu_index, call_warnings};
}

/// For memory that has not been touched yet.
void prefer_huge_pages(std::uintptr_t address, Bytes bytes) {
    constexpr Bytes huge_page = 2 * mib;
    const auto before = static_cast<Bytes>(-address % huge_page);
    if (bytes - before >= huge_page)
        madvise(std::bit_cast<void*>(address + before), round_down(bytes - before, huge_page), MADV_HUGEPAGE);
}

}  // namespace

void bind_operators(nb::module_& module) {
    module.def("launch", launch_operator);
    module.def("prefer_huge_pages", prefer_huge_pages);
    module.def("forget_tensor_at", forget_tensor_at, WithoutGil());
    const nb::class_<TimeStamp> instant(module, "Instant");
    module.def("now", time_stamp_now, WithoutGil());
    module.def("milliseconds_between", milliseconds_between, WithoutGil());
}

}  // namespace cubesim::python
