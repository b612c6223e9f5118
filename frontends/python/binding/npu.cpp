// What the stand-in for torch_npu needs beside the Driver.
#include <bit>
#include <cstdint>
#include <utility>

#include "device/runtime_lock.hpp"
#include "frontends/python/binding/binding.hpp"
#include "frontends/python/binding/npu_driver.hpp"
#include "model/chip/capabilities.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim::python {
namespace {

Soc chosen_soc(const Fields& options) { return soc_of(request_from(options, {Topic::chip})); }

nb::dict chip_properties(const Fields& options) {
    const Soc soc = chosen_soc(options);
    nb::dict properties;
    properties["name"] = soc.name;
    properties["base"] = soc.base;
    properties["total_memory"] = soc.memory_bytes;
    properties["cube_core_num"] = soc.cube_cores;
    properties["vector_core_num"] = soc.vector_cores;
    properties["L2_cache_size"] = soc.l2_bytes;
    properties["has_bfloat16"] = capabilities_of(soc).has_bfloat16;
    return properties;
}

void start_profile() {
    const device::RuntimeLock lock("cubesim");
    if (device::collected_profile()) throw InputError("another profiler is recording: stop that one first");
    device::collected_profile().emplace();
}

std::string stop_profile() {
    const device::RuntimeLock lock("cubesim");
    return profile_header() + std::exchange(device::collected_profile(), {}).value_or(device::ProfileRows{}).text;
}

}  // namespace

void bind_npu(nb::module_& module) {
    module.def("chip_properties", chip_properties);
    module.def("choose_npu_chip", [](const Fields& options) { npu::choose_chip(chosen_soc(options)); }, WithoutGil());
    module.def(
        "attach_npu",
        [] {
            npu::attach();
            return std::bit_cast<std::intptr_t>(&npu::driver());
        },
        WithoutGil());
    module.def("npu_count", [] { return npu::driver().device_count(); });
    module.def("set_capturing", npu::set_capturing);
    module.def("trust_uploads", npu::trust_uploads);
    module.def("is_capturing", [] { return npu::driver().is_capturing(); });
    module.def("format_at", [](std::uintptr_t block) { return npu::format_at(std::bit_cast<const void*>(block)); });
    module.def("set_format", [](std::uintptr_t block, npu::BlockFormat format) {
        npu::set_format(std::bit_cast<const void*>(block), std::move(format));
    });
    module.def("start_profile", start_profile, WithoutGil());
    module.def("stop_profile", stop_profile, WithoutGil());
}

}  // namespace cubesim::python
