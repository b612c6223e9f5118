// The studies that time many calls: tune and sweep.
#include "base/files/output_files.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/run/run_document.hpp"
#include "studies/sweep/document.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim::python {
namespace {

std::string tune_call(const Fields& fields) {
    TuneOptions options;
    const Request request = read_options(fields, options);
    require_writable({options.emit_bank}, input_files(request));
    options.workers = workers_for(request);
    return json_text(tune_document(tune(request, options)));
}

std::string join_sweep_call(const std::vector<std::string>& packed) {
    std::vector<SweepRow> rows(packed.size());
    std::ranges::transform(packed, rows.begin(),
                           [](const std::string& row) { return unpack<SweepRow>(Json::parse(row)); });
    return json_text(sweep_document(join_sweep(std::move(rows))));
}

}  // namespace

void bind_sweeps(nb::module_& module) {
    module.def("tune", tune_call, WithoutGil());
    module.def("expand_sweep", expand_sweep, WithoutGil());
    module.def(
        "read_sweep_points",
        [](const std::filesystem::path& file, const std::vector<SweepPoint>& defaults) {
            return read_sweep_points(file, defaults).points;
        },
        WithoutGil());
    module.def(
        "sweep",
        [](const std::vector<SweepPoint>& points, const Fields& fields) {
            return json_text(sweep_document(sweep(points, workers_for(request_from(fields, {Topic::threads})))));
        },
        WithoutGil());
    module.def("sweep_row", [](const SweepPoint& point) { return json_text(pack(sweep_row(point))); }, WithoutGil());
    module.def("join_sweep", join_sweep_call, WithoutGil());
    module.def("sweep_csv", [](const std::string& document) { return sweep_csv(Json::parse(document)); }, WithoutGil());
}

}  // namespace cubesim::python
