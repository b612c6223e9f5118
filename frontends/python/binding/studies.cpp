// The studies. Each answers with the JSON that the command prints, which the package wraps in types.
#include "base/files/output_files.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/audit/audit.hpp"
#include "studies/checkpoint/json_file.hpp"
#include "studies/model/model.hpp"
#include "studies/run/run_document.hpp"
#include "studies/sweep/sweep.hpp"
#include "studies/tune/tune.hpp"
#include "studies/verify/dump.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim::python {
namespace {

std::string simulate_call(const Fields& fields, const std::string& trace) {
    const Request request = request_for_study("run", fields);
    require_writable({trace}, input_files(request));
    return json_text(run_document(run({make_plan(request)}, timed_run_options(request, trace))));
}

std::string tile_call(const Fields& fields) {
    return json_text(tiling_document(make_plan(request_for_study("call", fields))));
}

/// `passed` has the inputs and the dumps.
std::string verify_call(const Fields& fields, const nb::dict& passed, std::optional<std::int64_t> ulp) {
    BorrowedTensors borrowed(passed);
    Tensors& tensors = borrowed.tensors;
    const Unlocked unlocked;
    const Request request = request_for_study("call", fields);
    Tensors inputs;
    for (const TensorSlot& slot : request.op->slots()) {
        if (slot.is_output() || !tensors.contains(slot)) continue;
        inputs.set(slot, tensors[slot]);
        tensors.erase(slot);
    }
    const LoadedPlan call = load_plan(request, std::move(inputs));
    Tensors dumps;
    for (const TensorUse& use : call.plan->uses) {
        const std::string name = use.slot.is_output() ? dump_name(use.slot) : "";
        if (tensors.contains(name)) dumps.set(use.slot, as_dump_of(use, tensors[name]));
        tensors.erase(name);
    }
    if (!tensors.empty()) throw InputError("{} has no tensor '{:.60}'", request.op->name(), tensors.begin()->first);
    return json_text(verify_document(verify(call, call.compute(request.values), dumps, {ulp, request.values})));
}

// The studies that time many calls: tune and sweep.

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

// Whole models: `model` and `audit`, and load_model's plan.

std::string model_call(const std::filesystem::path& path, const Fields& fields) {
    ModelOptions options;
    const Workers workers = workers_for(read_options(fields, options));
    return json_text(model_document(time_model(path, options, workers)));
}

std::string audit_call(const std::filesystem::path& folder, const Fields& fields) {
    AuditOptions options;
    const Platform platform = platform_of(read_options(fields, options));
    return json_text(audit_document(audit(folder, platform, options)));
}

std::string loading_plan_call(const std::filesystem::path& folder, const Fields& fields, bool eager) {
    AuditOptions options;
    const Platform platform = platform_of(read_options(fields, options));
    return json_text(loading_plan(folder, platform, options.dtype, eager));
}

}  // namespace

void bind_studies(nb::module_& module) {
    bind_design(module);
    module.def("simulate", simulate_call, WithoutGil());
    module.def("tiling", tile_call, WithoutGil());
    module.def("verify", verify_call, nb::arg(), nb::arg(), nb::arg().none());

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

    module.def("model", model_call, WithoutGil());
    module.def("audit", audit_call, WithoutGil());
    module.def("loading_plan", loading_plan_call, WithoutGil());
    module.def("check_json_file", [](const std::filesystem::path& file) { read_json_object(file); });
}

}  // namespace cubesim::python
