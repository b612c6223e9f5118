#include "studies/table_options.hpp"

#include "base/text.hpp"

namespace cubesim {

const RequestField* option_of_column(std::string_view heading) {
    const bool is_token_scale = column_key(heading) == "x1scale";  // as tables of device runs call it
    return find_request_field(is_token_scale ? "per_token" : heading);
}

std::string option_cell(const CsvRow& row, std::size_t column) {
    const std::string_view cell = row[column];
    if (row.separator == ',' && cell.size() == 3 && cell.front() == '0' && is_digits(cell)) {
        throw InputError(
            "{:.60} is {}, like the end of a number with a thousands separator; write numbers without them",
            row.header.at(column), cell);
    }
    return std::string(cell);
}

const Operator* find_timed_operator(std::string_view name) {
    static const std::map<std::string, const Operator*> by_key = [] {
        std::map<std::string, const Operator*> all;
        for (const Operator* op : operators()) {
            if (op->fields().empty()) continue;
            all.emplace(column_key(op->name()), op);
            for (const std::string_view type : op->profiler_types()) all.emplace(column_key(type), op);
        }
        return all;
    }();
    const auto found = by_key.find(column_key(name));
    return found == by_key.end() ? nullptr : found->second;
}

}  // namespace cubesim
