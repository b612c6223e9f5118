// One call's studies. Each answers with the JSON that the command prints, which the package wraps in types.
#include "base/files/output_files.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/run/run_document.hpp"
#include "studies/verify/dump.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim::python {
namespace {

std::string simulate_call(const Fields& fields, const std::string& trace) {
    const Request request = request_for_study("run", fields);
    require_writable({trace}, input_files(request));
    return json_text(run_document(run({make_plan(request)}, timing_order(request, trace))));
}

std::string tile_call(const Fields& fields) {
    return json_text(tiling_document(make_plan(request_for_study("call", fields))));
}

/// `passed` has the inputs and the dumps.
std::string verify_call(const Fields& fields, const nb::dict& passed, std::optional<std::int64_t> ulp) {
    Tensors tensors = borrowed_tensors(passed);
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

}  // namespace

void bind_studies(nb::module_& module) {
    bind_design(module);
    module.def("simulate", simulate_call, WithoutGil());
    module.def("tiling", tile_call, WithoutGil());
    module.def("verify", verify_call, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace cubesim::python
