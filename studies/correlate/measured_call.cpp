#include "studies/correlate/measured_call.hpp"

#include <algorithm>
#include <array>

#include "studies/table_options.hpp"

namespace cubesim {
namespace {

/// Published tables say some things in words: the word in that column turns the option on.
struct ColumnHint {
    std::string_view heading;
    std::string_view word;
    std::string_view option;
};

constexpr std::array column_hints{
    ColumnHint{"cache", "warm", "warm_weights"},      ColumnHint{"cache", "hot code", "warm_code"},
    ColumnHint{"note", "per-tensor", "per_tensor"},   ColumnHint{"note", "static-shape", "static_graph"},
    ColumnHint{"Quant Type", "dynamic", "per_token"},
};

OptionColumns measured_option_columns(const CsvRow& header) {
    std::vector<std::pair<std::size_t, ColumnHint>> hints;
    std::vector<std::pair<std::size_t, std::string_view>> options;
    OptionColumns columns;
    for (const ColumnHint& hint : column_hints) {
        if (const CsvRow::Column column = header.find({hint.heading}))
            hints.emplace_back(columns.indices.emplace_back(*column), hint);
    }
    for (const std::string& heading : header.header) {
        const RequestField* option = option_of_column(heading);
        if (option == nullptr) continue;
        const bool is_software_flag = option->topic == Topic::software && option->value.empty();
        if (option->of_call != nullptr || option->topic == Topic::timing || is_software_flag)
            options.emplace_back(columns.indices.emplace_back(header.find({heading}).value()), option->name);
    }
    columns.read = [hints, options](const CsvRow& row) {
        Fields fields;
        for (const auto& [column, hint] : hints) {
            if (lower_case(row[column]).find(hint.word) != std::string::npos) fields.emplace_back(hint.option, "1");
        }
        for (const auto& [column, name] : options) {
            if (!row[column].empty()) fields.emplace_back(name, option_cell(row, column));
        }
        return fields;
    };
    return columns;
}

std::string_view usual_type_of(const Operator& op) {
    return op.profiler_types().empty() ? op.name() : op.profiler_types().front();
}

void require_modelled_types(const LaunchDescription& launch) {
    for (const std::vector<ProfiledTensor>* tensors : {&launch.inputs, &launch.outputs}) {
        for (const ProfiledTensor& tensor : *tensors) {
            if (!tensor.other_dtype.empty() && (tensors == &launch.outputs || !tensor.absent()))
                throw NotModelled("a tensor is {}, and only the int8 modes are modelled", tensor.other_dtype);
        }
    }
}

}  // namespace

ProfileInterest interest_in(const Operator* only) {
    const auto lookup = [only](std::string_view word) -> std::string_view {
        const Operator* op = find_timed_operator(word);
        if (op == nullptr || (only != nullptr && op != only)) return "";
        const std::span<const std::string_view> types = op->profiler_types();
        const auto type = std::ranges::find(types, column_key(word), column_key);
        return type == types.end() ? usual_type_of(*op) : *type;
    };
    return {lookup, usual_type_of(only != nullptr ? *only : *operators().front()), measured_option_columns};
}

Request request_for(const MeasuredCase& measured, const Soc& soc, Request request) {
    const Operator& op = *find_timed_operator(measured.launch.type);
    request.op = &op;
    request.timing.static_graph |= measured.static_graph;
    for (const auto& [name, text] : measured.options) {
        // A table of several operators has the columns of them all.
        const bool is_of_call = find_request_field(name)->of_call != nullptr;
        if (!is_of_call || std::ranges::count(op.fields(), name, &Field::name) > 0) set_field(request, name, text);
    }
    if (!measured.launch.inputs.empty()) {
        require_modelled_types(measured.launch);
        for (const auto& [name, value] : op.fields_from_launch(measured.launch, soc)) request.call.set(name, value);
    }
    op.complete_measured(request.call, request.software, soc);
    return request;
}

}  // namespace cubesim
