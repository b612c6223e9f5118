#include "studies/run/request.hpp"

#include <algorithm>
#include <cstdlib>
#include <locale>

#include "base/files/csv.hpp"
#include "base/text.hpp"
#include "model/chip/soc_parameters.hpp"

namespace cubesim {
namespace {

using Text = std::string_view;

constexpr int max_threads = 1024;
constexpr Text settings_placeholder = "KEY=VALUE,...";

void append_settings(std::string& settings, Text more) {
    settings += fmt::format("{}{}", settings.empty() || more.empty() ? "" : ",", more);
}

void set_threads(Request& request, Text text) {
    const Count threads = parse_integer(text, "threads");
    if (threads < 0 || threads > max_threads)
        throw InputError("threads must be from 0 to {}, not {}", max_threads, threads);
    request.values.threads = static_cast<int>(threads);
}

void set_operator(Request& request, Text name) {
    request.op = &operator_named(name);
    if (request.op->fields().empty()) request.op->call_from_fields({});  // which says why it cannot be asked for
}

void append_overrides(Request& request, Text text) {
    std::ranges::move(parse_settings(text, "tile"), std::back_inserter(request.tile));
}

/// Files add up. A flag that is off leaves no entry, so that requests which mean the same compare equal.
void set_software_option(Values& options, const Field& field, Text text) {
    Value value = field.parse(text);
    if (const auto* earlier = std::get_if<FileNames>(&options[field.name]))
        std::get<FileNames>(value).insert(std::get<FileNames>(value).begin(), earlier->begin(), earlier->end());
    value == Value(false) ? options.erase(field.name) : options.set(field.name, value);
}

#define VALUE(name, topic, value, help, action) \
    add(Topic::topic, {name, value, help}, [](Request& request, Text text) { action; })
#define FLAG(name, topic, member, help) VALUE(name, topic, "", help, request.member = parse_flag(text, name))

std::vector<RequestField> all_request_fields() {
    std::vector<RequestField> fields;
    const auto add = [&](Topic topic, const OptionText& option, decltype(RequestField::set) set,
                         const Field* of_call = nullptr) {
        if (std::ranges::count(fields, option.name, &OptionText::name) == 0)
            fields.push_back({{option, std::move(set)}, topic, of_call});
    };
    VALUE("soc", chip, "NAME|FILE", "the chip, by name or description; Ascend910B3 by default", request.soc = text);
    VALUE("set", chip, settings_placeholder, "override figures of its description", append_settings(request.set, text));
    for (const Operator* op : operators()) {
        for (const Field& field : op->options()) {
            add(Topic::software, {field.name, field.placeholder, field.help},
                [&field](Request& request, Text text) { set_software_option(request.software, field, text); });
        }
    }
    VALUE("op", problem, "NAME", "the operator; quant_matmul by default", set_operator(request, text));
    VALUE("tile", tile, settings_placeholder, "override fields of the vendor's tiling; the rest is derived",
          append_overrides(request, text));
    FLAG("warm_weights", timing, timing.warm_weights, "x2 starts in L2, not in DRAM");
    FLAG("cold_activations", timing, timing.cold_activations, "x1 starts in DRAM, not in L2");
    FLAG("warm_code", timing, timing.warm_code, "the same kernel has just run, so its code is still in the cores");
    FLAG("static_graph", timing, timing.static_graph, "the kernel was compiled for its shape, and starts sooner");
    VALUE("threads", threads, "N", "host threads or worker processes; by default one for each processor",
          set_threads(request, text));
    VALUE("saturate", values, "", "the stream is in saturation mode, so casts give no inf or NaN",
          request.values.overflow = parse_flag(text, "saturate") ? OverflowMode::saturate : OverflowMode::inf_nan);
    for (const Operator* op : operators()) {
        for (const Field& field : op->fields()) {
            const auto set = [&field](Request& request, Text text) { request.call.set(field.name, field.parse(text)); };
            add(Topic::problem, {field.name, field.placeholder, field.help}, set, &field);
        }
    }
    for (const TraceField& field : trace_fields) {
        add(Topic::trace, {field.name, field.placeholder, field.help},
            [&field](Request& request, Text text) { field.set(request.tracing, text); });
    }
    return fields;
}

#undef FLAG
#undef VALUE

/// Lists of settings are merged key by key. A variable's tiling is the default operator's, whose fields others lack.
bool overrules_variable(Text name, Text text, const RequestField& variable) {
    const RequestField* given = find_request_field(name);
    if (variable.topic == Topic::tile && given != nullptr && given->name == "op")
        return column_key(text) != column_key(operators().front()->name());
    return given == &variable && variable.value != settings_placeholder;
}

}  // namespace

std::span<const RequestField> request_fields() {
    static const std::vector<RequestField> fields = all_request_fields();
    return fields;
}

const RequestField* find_request_field(Text name) {
    const std::span<const RequestField> fields = request_fields();
    auto found = std::ranges::find(fields, name, &RequestField::name);
    if (found == fields.end())
        found = std::ranges::find(fields, column_key(name),
                                  [](const RequestField& field) { return column_key(field.name); });
    return found == fields.end() ? nullptr : &*found;
}

void set_field(Request& request, Text name, Text text) {
    const RequestField* field = find_request_field(name);
    if (field == nullptr) throw InputError("there is no option '{:.60}'", name);
    field->set(request, text);
    request.sources.set(field->name, Source::argument);
}

void read_variable(Text name, const std::function<void(Text)>& take) {
    std::string variable = fmt::format("CUBESIM_{}", name);
    for (char& letter : variable) letter = std::toupper(letter, std::locale::classic());
    const char* value = std::getenv(variable.c_str());
    try {
        if (value != nullptr && *value != '\0') take(value);
    } catch (const InputError& error) {
        throw InputError("{}: {}", variable, error.what());
    }
}

Fields fields_from_variables(const Fields& given, const Topics& topics) {
    Fields found;
    for (const RequestField& field : request_fields()) {
        if (field.topic == Topic::problem || std::ranges::count(topics, field.topic) == 0) continue;
        read_variable(field.name, [&](Text text) {
            for (const auto& [name, value] : given) {
                if (overrules_variable(name, value, field)) return;
            }
            Request trial;  // so that a mistake is reported under the variable's name
            field.set(trial, text);
            if (trial.soc) load_soc(*trial.soc);
            found.emplace_back(field.name, text);
        });
    }
    return found;
}

Request request_from(const Fields& given, const Topics& topics) {
    Request request;
    for (const auto& [name, value] : fields_from_variables(given, topics)) {
        set_field(request, name, value);
        request.sources.set(name, Source::variable);
    }
    for (const auto& [name, value] : given) set_field(request, name, value);
    return request;
}

std::vector<std::filesystem::path> input_files(const Request& request) {
    std::vector<std::filesystem::path> files;
    for (const auto& [name, value] : request.software) {
        if (const auto* named = std::get_if<FileNames>(&value)) files.insert(files.end(), named->begin(), named->end());
    }
    if (request.soc) files.emplace_back(*request.soc);
    return files;
}

Soc soc_of(const Request& request) {
    Soc soc = load_soc(request.soc.value_or(std::string(default_soc_name)));
    set_parameters(soc, request.set);
    return soc;
}

Platform platform_of(const Request& request) { return platform_of(request, soc_of(request)); }

Platform platform_of(const Request& request, const Soc& soc) {
    Platform platform{soc, request.software};
    for (const Operator* op : operators()) op->load_files(platform);
    return platform;
}

}  // namespace cubesim
