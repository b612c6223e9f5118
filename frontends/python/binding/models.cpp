// Whole models: `model` and `audit`, which answer with the JSON that the commands print, and load_model's plan.
#include "base/files/output_files.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/audit/audit.hpp"
#include "studies/audit/loading_plan.hpp"
#include "studies/checkpoint/json_file.hpp"
#include "studies/model/model.hpp"
#include "studies/run/request.hpp"

namespace cubesim::python {
namespace {

using OptionalText = std::optional<std::string>;

std::optional<DType> dtype_if_named(const OptionalText& name) {
    return name ? std::optional(parse_dtype(*name)) : std::nullopt;
}

/// `chips` has the fields of a request for each chip.
std::string model_call(const std::filesystem::path& path, const std::vector<Fields>& chips, ModelOptions options,
                       const OptionalText& scheme, const OptionalText& dtype, bool timed) {
    Request request;
    for (const Fields& fields : chips) {
        request = request_from(fields);
        require_writable({options.emit_bank}, input_files(request));
        options.platforms.push_back(platform_of(request));
    }
    if (scheme) options.scheme = parse_int8_scheme(*scheme);
    options.dtype = dtype_if_named(dtype);
    options.timing = timed ? std::optional(request.timing) : std::nullopt;
    const Workers workers = workers_for(request);
    return json_text(model_document(time_model(path, options, workers)));
}

std::string audit_call(const std::filesystem::path& folder, const Fields& fields, const OptionalText& dtype, Count tp,
                       Count dp, bool expert_parallel, bool nd_weights, bool reads_weights) {
    const AuditOptions options{dtype_if_named(dtype), {tp, dp, expert_parallel}, nd_weights, reads_weights};
    return json_text(audit_document(audit(folder, platform_of(request_from(fields)), options)));
}

std::string loading_plan_call(const std::filesystem::path& folder, const Fields& fields, const OptionalText& dtype) {
    return json_text(loading_plan(folder, platform_of(request_from(fields)), dtype_if_named(dtype)));
}

}  // namespace

void bind_models(nb::module_& module) {
    nb::class_<ModelOptions>(module, "ModelOptions")
        .def(nb::init())
        .def_rw("tokens", &ModelOptions::tokens)
        .def_rw("tp", &ModelOptions::tp)
        .def_rw("dp", &ModelOptions::dp)
        .def_rw("expert_parallel", &ModelOptions::expert_parallel)
        .def_rw("nd_weights", &ModelOptions::nd_weights)
        .def_rw("decode_only", &ModelOptions::decode_only)
        .def_rw("group_sizes", &ModelOptions::group_sizes)
        .def_rw("largest_graph", &ModelOptions::largest_graph)
        .def_rw("most_graphs", &ModelOptions::most_graphs)
        .def_rw("tune", &ModelOptions::tune)
        .def_rw("effort", &ModelOptions::effort)
        .def_rw("emit_bank", &ModelOptions::emit_bank);
    module.def("model", model_call, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
               WithoutGil());
    module.def("audit", audit_call, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
               nb::arg(), WithoutGil());
    module.def("loading_plan", loading_plan_call, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil());
    module.def("check_json_file", [](const std::filesystem::path& file) { read_json_object(file); });
}

}  // namespace cubesim::python
