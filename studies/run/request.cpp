#include "studies/run/request.hpp"

#include <algorithm>

#include "base/files/csv.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "model/chip/soc_figures.hpp"

namespace cubesim {
namespace {

using Text = std::string_view;

constexpr int most_threads = 1024;

void append_settings(std::string& settings, Text more) {
    settings += fmt::format("{}{}", settings.empty() || more.empty() ? "" : ",", more);
}

void set_threads(Request& request, Text text) {
    const Count threads = parse_integer(text, "threads");
    if (threads < 0 || threads > most_threads)
        throw InputError("threads must be from 0 to {}, not {}", most_threads, threads);
    request.values.threads = static_cast<int>(threads);
}

void set_operator(Request& request, Text name) {
    request.op = &operator_named(name);
    if (request.op->fields().empty()) request.op->call_for({});  // which says why it cannot be asked for
}

void append_overrides(Request& request, Text text) {
    std::ranges::move(parse_settings(text, "tile"), std::back_inserter(request.tile));
}

#define FLAG(name, topic, member, help)                                                                            \
    RequestField {                                                                                                 \
        name, Topic::topic, "", help, [](Request& request, Text text) { request.member = parse_flag(text, name); } \
    }
#define VALUE(name, topic, value, help, action)                                      \
    RequestField {                                                                   \
        name, Topic::topic, value, help, [](Request& request, Text text) { action; } \
    }

std::vector<RequestField> common_request_fields() {
    return {
        VALUE("soc", chip, "NAME|FILE", "the chip, by name or description; Ascend910B3 by default", request.soc = text),
        VALUE("set", chip, "KEY=VALUE,...", "override figures of its description", append_settings(request.set, text)),
        VALUE("bank", chip, "FILE", "a knowledge bank of the vendor's tiler; may be repeated",
              request.banks.emplace_back(text)),
        FLAG("allow_cann9", chip, allow_cann9, "admit calls that only CANN 9 takes"),
        FLAG("no_blind_spot", chip, no_blind_spot, "dynamic_quant's peaks count every column of every row"),
        FLAG("cann8_quantizer", chip, cann8_quantizer, "dynamic_quant has the kernels of CANN 8, not those of 9.1"),
        VALUE("op", problem, "NAME", "the operator; quant_matmul by default", set_operator(request, text)),
        VALUE("tile", tile, "KEY=VALUE,...", "override fields of the vendor's tiling; the rest is derived",
              append_overrides(request, text)),
        FLAG("warm_weights", timing, timing.warm_weights, "x2 starts in L2, not in DRAM"),
        FLAG("cold_activations", timing, timing.cold_activations, "x1 starts in DRAM, not in L2"),
        FLAG("static_graph", timing, timing.static_graph, "the kernel was compiled for its shape, and starts sooner"),
        FLAG("no_k_stagger", timing, no_k_stagger, "all cores start at the same depth of k, as before CANN 9"),
        VALUE("threads", values, "N", "host threads; by default all", set_threads(request, text)),
        VALUE("saturate", values, "", "the stream is in saturation mode, so casts give no inf or NaN",
              request.values.overflow = parse_flag(text, "saturate") ? OverflowMode::saturate : OverflowMode::inf_nan),
    };
}

#undef FLAG
#undef VALUE

std::vector<RequestField> all_request_fields() {
    std::vector<RequestField> fields = common_request_fields();
    for (const Operator* op : operators()) {
        for (const Field& field : op->fields()) {
            if (std::ranges::count(fields, field.name, &RequestField::name) > 0) continue;
            const auto set = [&field](Request& request, Text text) { request.call.set(field.name, field.parse(text)); };
            fields.push_back({field.name, Topic::problem, field.placeholder, field.help, set, &field});
        }
    }
    return fields;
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
}

Request request_from(const Fields& fields) {
    Request request;
    for (const auto& [name, value] : fields) set_field(request, name, value);
    return request;
}

std::vector<std::filesystem::path> input_files(const Request& request) {
    std::vector<std::filesystem::path> files = request.banks;
    if (request.soc) files.emplace_back(*request.soc);
    return files;
}

Soc soc_of(const Request& request) {
    Soc soc = load_soc(request.soc.value_or(std::string(default_soc_name)));
    set_figures(soc, request.set);
    return soc;
}

Platform platform_of(const Request& request) { return platform_of(request, soc_of(request)); }

Platform platform_of(const Request& request, const Soc& soc) {
    const auto bank = std::make_shared<Bank>();
    for (const std::filesystem::path& file : request.banks) bank->add_file(file);
    bank->add_installed(soc);
    return {soc, bank, request.allow_cann9, !request.no_k_stagger, !request.no_blind_spot, request.cann8_quantizer};
}

}  // namespace cubesim
