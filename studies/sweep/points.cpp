#include "studies/sweep/points.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "model/chip/soc_parameters.hpp"
#include "studies/table_options.hpp"

namespace cubesim {
namespace {

void require_within_limit(std::size_t points) {
    if (points > max_sweep_points) throw InputError("the sweep has more than the limit of {} points", max_sweep_points);
}

void append_range(std::vector<std::string>& values, std::string_view text, std::string_view what) {
    const std::vector<std::string_view> parts = split(text, ':');
    const bool multiplies = parts.size() == 3 && parts[2].find_first_of("xX*") == 0;
    const Elements last = parse_size(parts[1], what);
    const Elements step = parts.size() == 3 ? parse_size(parts[2].substr(multiplies ? 1 : 0), what) : 1;
    Elements value = parse_size(parts[0], what);
    if (parts.size() > 3 || value > last || step < (multiplies ? 2 : 1) || (multiplies && value == 0)) {
        throw InputError("{}: write a range as first:last, first:last:step or first:last:x2, not '{:.60}'", what, text);
    }
    while (value <= last) {
        values.push_back(fmt::to_string(value));
        require_within_limit(values.size());
        if (multiplies && value > last / step) break;  // before the product can overflow
        value = multiplies ? value * step : value + step;
    }
}

void add_axis(std::vector<SweepPoint>& points, const std::string& name, const std::vector<std::string>& values) {
    require_within_limit(points.size() * values.size());
    for (const SweepPoint& point : std::exchange(points, {})) {
        for (const std::string& value : values) points.emplace_back(point).emplace_back(name, value);
    }
}

/// A name that is written inside an option, as base_m is inside --tile.
struct InnerName {
    std::string_view name;
    std::string_view option;
};

const std::vector<InnerName>& inner_names() {
    static const std::vector<InnerName> names = [] {
        std::vector<InnerName> all;
        for (const Operator* op : operators()) {
            for (const std::string_view name : op->tiling_fields()) all.push_back({name, "tile"});
        }
        for (const Parameter& parameter : soc_parameters()) all.push_back({parameter.key, "set"});
        return all;
    }();
    return names;
}

/// Empty if no option takes a setting of this name.
std::string_view option_around(std::string_view name) {
    const auto found = std::ranges::find(inner_names(), name, &InnerName::name);
    return found == inner_names().end() ? "" : found->option;
}

/// The option, tiling field or parameter that a heading such as "Base M" means. Any other heading stays as it is.
std::string name_of_column(const std::string& heading) {
    if (const RequestField* option = option_of_column(heading)) return std::string(option->name);
    const auto found = std::ranges::find(inner_names(), column_key(heading),
                                         [](const InnerName& each) { return column_key(each.name); });
    return found == inner_names().end() ? heading : std::string(found->name);
}

/// A header has a column for one of the sizes of an operator.
bool is_sweep_header(const CsvRow& row) {
    return std::ranges::any_of(row.header, [](const std::string& heading) {
        const RequestField* option = option_of_column(heading);
        if (option == nullptr || option->of_call == nullptr) return false;
        return std::holds_alternative<std::int64_t>(option->of_call->example());
    });
}

/// Empty if the row gives nothing but labels.
SweepPoint point_in(const CsvRow& row, const std::vector<std::string>& names) {
    SweepPoint point;
    bool sets_something = false;
    for (std::size_t index = 0; index < std::min(names.size(), row.cells.size()); ++index) {
        const std::string& name = names[index];
        const bool is_label = is_sweep_label(name);
        std::string cell = is_label ? row.cells[index] : option_cell(row, index);
        if (cell.empty() || name.empty()) continue;
        point.emplace_back(name, option_around(name).empty() ? std::move(cell) : row.with_decimal_point(cell));
        sets_something |= !is_label;
    }
    return sets_something ? point : SweepPoint{};
}

/// Tables often have a column `op` that names layers. It chooses operators only if it names one.
/// Returns whether it was made a label.
bool keep_op_as_a_label(std::vector<SweepPoint>& rows) {
    for (const auto& [name, value] : std::views::join(rows)) {
        if (name == "op" && find_timed_operator(value) != nullptr) return false;
    }
    bool found = false;
    for (auto& [name, value] : std::views::join(rows)) {
        if (name != "op") continue;
        name = "given_op";
        found = true;
    }
    return found;
}

/// How many letters must be added, removed or replaced.
std::size_t letters_apart(std::string_view one, std::string_view other) {
    std::vector<std::size_t> costs(other.size() + 1);
    std::iota(costs.begin(), costs.end(), 0);
    for (const char letter : one) {
        std::size_t diagonal = costs[0]++;
        for (std::size_t index = 1; index < costs.size(); ++index) {
            const std::size_t replaced = diagonal + (letter == other[index - 1] ? 0 : 1);
            diagonal = costs[index];
            costs[index] = std::min({replaced, costs[index] + 1, costs[index - 1] + 1});
        }
    }
    return costs.back();
}

}  // namespace

std::vector<std::string> expand_values(std::string_view text, char separator, std::string_view what) {
    std::vector<std::string> values;
    for (const std::string_view item : split(text, separator)) {
        if (item.find(':') != std::string_view::npos && item.find_first_of("0123456789") == 0) {
            append_range(values, item, what);
        } else {
            values.emplace_back(item);
        }
    }
    if (values.empty()) throw InputError("{} has no value", what);
    return values;
}

std::vector<SweepPoint> expand_sweep(const Fields& axes) {
    std::vector<SweepPoint> points(1);
    Fields ordered = fields_from_variables(axes, {Topic::chip, Topic::software, Topic::tile, Topic::timing});
    std::ranges::copy(axes, std::back_inserter(ordered));
    std::ranges::stable_partition(ordered, [](const auto& axis) { return axis.first != "m"; });
    for (const auto& [name, text] : ordered) {
        if (name == "tile" || name == "set") {
            for (const auto& [key, values] : parse_settings(text, name)) {
                if (option_around(key) != name) throw InputError("{}: there is no field '{:.60}'", name, key);
                add_axis(points, key, expand_values(values, '/', key));
            }
        } else if (!is_sweep_label(name)) {
            // Commas part the entries of these two, unless several lists of sizes are written as "3x0x130,4x4x4".
            const bool is_one_value = name == "bank" || (name == "group_sizes" && text.find('x') == std::string::npos);
            add_axis(points, name, is_one_value ? std::vector{text} : expand_values(text, ',', name));
        } else {
            throw InputError("there is no option '{:.60}'", name);
        }
    }
    return points;
}

SweepTable read_sweep_points(const std::filesystem::path& file, const std::vector<SweepPoint>& defaults) {
    constexpr std::size_t max_notes = 5;
    SweepTable table;
    std::vector<std::string> names;
    std::vector<SweepPoint> rows;
    read_csv(file, {"any of m, k and n", is_sweep_header}, [&](const CsvRow& row) {
        for (std::size_t index = names.size(); index < row.header.size(); ++index) {
            const std::string name = name_of_column(row.header[index]);
            if (!is_sweep_label(name) && name != "bank" && std::ranges::count(names, name) > 0)
                throw InputError("two columns give {}; remove or rename one", name);
            names.push_back(name);
        }
        SweepPoint point;
        try {
            if (!row.is_remark()) point = point_in(row, names);
        } catch (const InputError& error) {
            throw InputError("line {}: {}", row.line, error.what());
        }
        if (!point.empty()) {
            rows.push_back(std::move(point));
            require_within_limit(rows.size() * defaults.size());
        } else if (table.notes.size() < max_notes) {
            table.notes.push_back(fmt::format("line {} is a total or a remark, and no shape", row.line));
        }
    });
    if (rows.empty()) throw InputError("{}: it has no rows", file.string());
    if (keep_op_as_a_label(rows)) table.notes.emplace_back("the column op names no operator, so it is only a label");
    for (const SweepPoint& row : rows) {
        for (const SweepPoint& point : defaults)
            std::ranges::copy(row, std::back_inserter(table.points.emplace_back(point)));
    }
    return table;
}

bool is_sweep_label(std::string_view name) {
    return find_request_field(name) == nullptr && option_around(name).empty();
}

std::string_view name_resembling(std::string_view label) {
    constexpr std::size_t shortest_name = 5;  // shorter ones resemble too much
    constexpr std::size_t long_name = 8;      // from which on two letters may be wrong
    constexpr std::size_t longest_compared = 100;
    std::vector<std::string_view> names;
    for (const RequestField& field : request_fields()) names.push_back(field.name);
    for (const InnerName& inner : inner_names()) names.push_back(inner.name);
    const std::string key = column_key(label.substr(0, longest_compared));
    const auto distance = [&](std::string_view name) { return letters_apart(key, column_key(name)); };
    const std::string_view nearest = std::ranges::min(names, {}, distance);
    const std::size_t max_wrong = key.size() < long_name ? 1 : 2;
    return key.size() >= shortest_name && distance(nearest) <= max_wrong ? nearest : "";
}

Request request_at(const SweepPoint& point) {
    Request request;
    for (const auto& [name, value] : point) {
        if (value.empty()) continue;
        const Operator* op = name == "op" ? find_timed_operator(value) : nullptr;
        if (find_request_field(name) != nullptr) {
            set_field(request, name, op != nullptr ? op->name() : value);
        } else if (const std::string_view option = option_around(name); !option.empty()) {
            set_field(request, option, fmt::format("{}={}", name, value));
        }
    }
    return request;
}

}  // namespace cubesim
