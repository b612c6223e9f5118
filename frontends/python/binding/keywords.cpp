// The options of each study, as Python's keywords.
#include <nanobind/stl/tuple.h>

#include <locale>
#include <map>

#include "frontends/python/binding/binding.hpp"

namespace cubesim::python {
namespace {

/// What options.py turns into the text that the help calls `placeholder`.
std::string_view annotation_of(std::string_view placeholder) {
    static const std::map<std::string_view, std::string_view> annotations{
        {"", "bool"},
        {"N", "int"},
        {"X", "float"},
        {"NAME", "str"},
        {"NAMES", "Iterable[str] | str"},
        {"FILE", "str | os.PathLike[str]"},
        {"NAME|FILE", "str | os.PathLike[str]"},
        {"KEY=VALUE,...", "Mapping[str, float | str] | str"},
        {"LIST", "Iterable[SupportsIndex] | SupportsIndex | str"},
        {"FROM:TO", "tuple[float, float] | str"},
    };
    const auto found = annotations.find(placeholder);
    return found == annotations.end() ? "Any" : found->second;
}

/// A class for `Unpack`, such as RunOptions, which the stub declares as a TypedDict. The sizes are positional.
void add_keyword_class(nb::module_& module, const Study& study) {
    std::string name = std::string(study.name) + "Options";
    name.front() = std::toupper(name.front(), std::locale::classic());
    nb::dict annotations;
    for (const OptionText& option : study.options()) {
        if (option.name.size() > 1)
            annotations[nb::cast(option.name)] = fmt::format("{} | None", annotation_of(option.value));
    }
    if (study.name == "device") annotations["x2_format"] = "str | None";
    nb::dict members;
    members["__annotations__"] = annotations;
    members["__module__"] = module.attr("__name__");
    module.attr(name.c_str()) = nb::module_::import_("builtins").attr("type")(name, nb::tuple(), members);
}

}  // namespace

void bind_keywords(nb::module_& module) {
    for (const Study& study : studies()) add_keyword_class(module, study);
    module.def("options_of", [](std::string_view study) {
        std::vector<std::tuple<std::string_view, std::string_view, std::string_view>> options;
        for (const auto& [name, value, help] : study_named(study).options()) options.emplace_back(name, value, help);
        return options;
    });
    module.def("input_files", [](const Fields& fields) { return input_files(request_for_study("audit", fields)); });
}

}  // namespace cubesim::python
