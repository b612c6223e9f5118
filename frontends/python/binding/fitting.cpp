// What calibration needs: a profile's cases, their times under trial parameters, and the statistics of their errors.
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "base/error_statistics.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/correlate/fitting_cases.hpp"
#include "traces/profile_files.hpp"

namespace cubesim::python {
namespace {

std::string statistics_of_times(const std::vector<std::pair<double, double>>& times) {
    std::vector<double> errors;
    errors.reserve(times.size());
    for (const auto& [simulated, measured] : times) errors.push_back(error_pct(simulated, measured));
    return json_text(statistics_json(error_statistics(errors)));
}

}  // namespace

void bind_fitting(nb::module_& module) {
    module.def("error_statistics", statistics_of_times);
    module.def("profile_files", profile_files, WithoutGil());
    nb::class_<FittingCases>(module, "FittingCases")
        .def(
            "__init__",
            [](FittingCases* self, const std::filesystem::path& file, const Fields& fields,
               const std::string& qualities, const std::string& sources, bool only_matmuls) {
                const Request request = request_for_study("correlate", fields);
                new (self) FittingCases(file, request, {qualities, sources, only_matmuls ? request.op : nullptr},
                                        workers_for(request));
            },
            WithoutGil())
        .def("describe", [](const FittingCases& self) { return json_text(self.describe()); })
        .def("simulate", &FittingCases::simulate, WithoutGil())
        .def("write_soc", &FittingCases::write_soc);
}

}  // namespace cubesim::python
