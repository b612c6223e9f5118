// Whole models: `model` and `audit`, which answer with the JSON that the commands print, and load_model's plan.
#include "frontends/python/binding/binding.hpp"
#include "studies/audit/audit.hpp"
#include "studies/audit/loading_plan.hpp"
#include "studies/checkpoint/json_file.hpp"
#include "studies/model/model.hpp"

namespace cubesim::python {
namespace {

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

std::string loading_plan_call(const std::filesystem::path& folder, const Fields& fields) {
    AuditOptions options;
    const Platform platform = platform_of(read_options(fields, options));
    return json_text(loading_plan(folder, platform, options.dtype));
}

}  // namespace

void bind_models(nb::module_& module) {
    module.def("model", model_call, WithoutGil());
    module.def("audit", audit_call, WithoutGil());
    module.def("loading_plan", loading_plan_call, WithoutGil());
    module.def("check_json_file", [](const std::filesystem::path& file) { read_json_object(file); });
}

}  // namespace cubesim::python
