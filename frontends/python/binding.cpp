// cubesim._core: the studies, with options as text and answers as JSON. The package around it adds the types.
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "base/error_statistics.hpp"
#include "base/files/output_files.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/correlate/fitting_cases.hpp"
#include "studies/run/run_document.hpp"
#include "studies/sweep/document.hpp"
#include "studies/tune/tune.hpp"
#include "traces/profile_files.hpp"

namespace cubesim {
namespace {

namespace nb = nanobind;
using std::string;
using std::filesystem::path;

using python::WithoutGil;

/// Ctrl-C stops them.
Workers workers_for(const Request& request) {
    return {request.values.threads, [](double /*share*/) {
                const nb::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw nb::python_error();
            }};
}

string tune_call(const Fields& fields, double effort, const string& emit_bank) {
    const Request request = request_from(fields);
    require_writable({emit_bank}, input_files(request));
    return json_text(tune_document(tune(request, {effort, emit_bank, workers_for(request)})));
}

string join_sweep_call(const std::vector<string>& packed) {
    std::vector<SweepRow> rows(packed.size());
    std::ranges::transform(packed, rows.begin(), [](const string& row) { return unpack<SweepRow>(Json::parse(row)); });
    return json_text(sweep_document(join_sweep(std::move(rows))));
}

string statistics_of_times(const std::vector<std::pair<double, double>>& times) {
    std::vector<double> errors;
    for (const auto& [simulated, measured] : times) errors.push_back(error_pct(simulated, measured));
    return json_text(statistics_json(error_statistics(errors)));
}

void bind_fitting(nb::module_& module) {
    module.def("error_statistics", statistics_of_times);
    module.def("profile_files", profile_files, WithoutGil());
    nb::class_<FittingCases>(module, "FittingCases")
        .def(
            "__init__",
            [](FittingCases* self, const path& file, const Fields& fields, const string& qualities,
               const string& sources) {
                const Request request = request_from(fields);
                new (self) FittingCases(file, request, {qualities, sources, request.op}, workers_for(request));
            },
            WithoutGil())
        .def("describe", [](const FittingCases& self) { return json_text(self.describe()); })
        .def("simulate", &FittingCases::simulate, WithoutGil())
        .def("write_soc", &FittingCases::write_soc);
}

void raise_in_python(const char* type, const char* message, const nb::tuple& more = nb::tuple()) {
    const nb::object error =
        nb::module_::import_("cubesim.errors").attr(type)(nb::bytes(message).attr("decode")("utf-8", "replace"), *more);
    PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Refusal& refusal) {
        raise_in_python("AclnnError", refusal.what(), nb::make_tuple(static_cast<int>(refusal.status())));
    } catch (const InputError& error) {
        raise_in_python("InputError", error.what());
    }
}

void bind(nb::module_& module) {
    nb::register_exception_translator(translate);
    module.attr("version") = CUBESIM_VERSION;
    python::bind_operators(module);
    python::bind_studies(module);
    python::bind_models(module);
    module.def("tune", tune_call, WithoutGil());
    module.def("expand_sweep", expand_sweep, WithoutGil());
    module.def(
        "read_sweep_points",
        [](const path& file, const std::vector<SweepPoint>& defaults) {
            return read_sweep_points(file, defaults).points;
        },
        WithoutGil());
    module.def(
        "sweep",
        [](const std::vector<SweepPoint>& points, const Fields& fields) {
            return json_text(sweep_document(sweep(points, workers_for(request_from(fields)))));
        },
        WithoutGil());
    module.def("sweep_row", [](const SweepPoint& point) { return json_text(pack(sweep_row(point))); }, WithoutGil());
    module.def("join_sweep", join_sweep_call, WithoutGil());
    module.def("sweep_csv", [](const string& document) { return sweep_csv(Json::parse(document)); }, WithoutGil());
    module.def("require_writable",
               nb::overload_cast<const std::vector<path>&, const std::vector<path>&>(require_writable));
    module.def("replace_files", [](const std::map<path, nb::bytes>& contents) {
        std::vector<OutputFile> files;
        files.reserve(contents.size());
        for (const auto& [file, bytes] : contents) files.push_back({file, {{bytes.c_str(), bytes.size()}}});
        replace_files(files);
    });
    module.def("replace_file", [](const path& file, const string& text) { replace_file(file, text); }, WithoutGil());
    bind_fitting(module);
}

}  // namespace
}  // namespace cubesim

NB_MODULE(_core, module) { cubesim::bind(module); }  // NOLINT(performance-unnecessary-value-param)
