#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files/csv.hpp"
#include "studies/sweep/sweep.hpp"

namespace cubesim {
namespace {

Json number_or_text(const std::string& text) {
    if (text.find_first_of("-0123456789") != 0) return text;
    const Json number = Json::parse(text, nullptr, false);
    return number.is_number() && number.dump() == text ? number : Json(text);
}

Json sweep_row_json(const Sweep& sweep, const SweepRow& row) {
    Json fields = Json::object();
    for (const auto& [name, value] : row.point) fields[sweep.input_column(name)] = number_or_text(value);
    if (!row.error.empty()) {
        fields["error"] = row.error;
        return fields;
    }
    if (fields.contains("op")) fields["op"] = row.op;
    fields["soc"] = row.soc;
    for (const auto& [name, size] : row.sizes) fields[sweep.input_column(name)] = size;
    fields.update({{"series", row.series()}, {"kernel", row.kernel}});
    for (const auto& [name, value] : row.tiling) fields[name] = value;
    fields.update({{"used_cores", row.used_cores},
                   {"duration_us", row.duration_us},
                   {"tops", row.tops},
                   {"gb_s", row.gb_s},
                   {"bound", row.bound},
                   {"cliff", row.cliff.empty() ? Json() : Json(row.cliff)},
                   {"caveats", row.caveats},
                   {"error", nullptr},
                   {"interval_us", row.interval_us},
                   {"total_us", row.total_us},
                   {"total_interval_us", row.total_interval_us},
                   {"conversions", row.conversions}});
    return fields;
}

std::string sweep_cell(const Json& value, bool is_result) {
    if (value.is_array()) {
        std::vector<std::string> items;
        for (const Json& item : value) items.push_back(sweep_cell(item, is_result));
        return fmt::to_string(fmt::join(items, "; "));
    }
    if (value.is_number_float() && is_result) return fmt::format("{:.3f}", value.get<double>());
    if (value.is_string()) return value.get<std::string>();
    return value.is_null() ? "" : value.dump();
}

}  // namespace

Json sweep_document(const Sweep& sweep) {
    Json document = new_document("sweep");
    document["columns"] = {{"inputs", sweep.inputs}, {"results", sweep.results}};
    document["notes"] = sweep.notes;
    document["warnings"] = sweep.warnings;
    Json& rows = document["rows"] = Json::array();
    for (const SweepRow& row : sweep.rows) rows.push_back(sweep_row_json(sweep, row));
    return document;
}

std::string sweep_csv(const Json& document) {
    std::vector<std::string> header = document.at("columns").at("inputs");
    const std::size_t inputs = header.size();
    for (const Json& name : document.at("columns").at("results")) header.push_back(name);
    std::string text = csv_line(header);
    for (Json row : document.at("rows")) {
        if (const Json ends = row.value("interval_us", Json()); ends.is_array())
            row.update({{"interval_low_us", ends.at(0)}, {"interval_high_us", ends.at(1)}});
        std::vector<std::string> cells;
        cells.reserve(header.size());
        for (const std::string& name : header)
            cells.push_back(sweep_cell(row.value(name, Json()), cells.size() >= inputs));
        text += csv_line(cells);
    }
    return text;
}

}  // namespace cubesim
