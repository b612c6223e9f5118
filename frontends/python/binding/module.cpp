// cubesim._core: the operators, and the studies with their answers as JSON. The package around it adds the types.
#include <nanobind/stl/map.h>

#include "base/files/lfs_pointer.hpp"
#include "base/files/output_files.hpp"
#include "device/run_output.hpp"
#include "frontends/python/binding/binding.hpp"
#include "kernels/limits.hpp"
#include "studies/document.hpp"

namespace cubesim::python {
namespace {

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
    } catch (const NotModelled& gap) {
        raise_in_python("NotModelledError", gap.what());
    } catch (const InputError& error) {
        raise_in_python("InputError", error.what());
    }
}

void bind(nb::module_& module) {
    nb::register_exception_translator(translate);
    module.attr("version") = CUBESIM_VERSION;
    module.attr("result_format_version") = result_format_version;
    device::join_runs_of_environment();
    bind_operators(module);
    bind_npu(module);
    bind_studies(module);
    bind_keywords(module);
    module.def("require_writable",
               nb::overload_cast<const std::vector<std::filesystem::path>&, const std::vector<std::filesystem::path>&>(
                   require_writable));
    module.def("require_no_lfs_pointer", require_no_lfs_pointer_at);
    module.def("require_within_limits", [](double rows, Elements k) { require_within_limits({rows, k}); });
    module.def("replace_files", [](const std::map<std::filesystem::path, nb::bytes>& contents) {
        std::vector<OutputFile> files;
        files.reserve(contents.size());
        for (const auto& [file, bytes] : contents) files.push_back({file, {{bytes.c_str(), bytes.size()}}});
        replace_files(files);
    });
    module.def(
        "replace_file", [](const std::filesystem::path& file, const std::string& text) { replace_file(file, text); },
        WithoutGil());
    bind_fitting(module);
}

}  // namespace
}  // namespace cubesim::python

NB_MODULE(_core, module) { cubesim::python::bind(module); }  // NOLINT(performance-unnecessary-value-param)
