#include "studies/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files/csv.hpp"
#include "model/chip/soc_figures.hpp"
#include "studies/run/confidence.hpp"
#include "studies/run/job.hpp"

namespace cubesim {
namespace {

/// Of time: against a larger m, or beyond what the step from a smaller one explains.
constexpr double least_cliff = 1.08;

constexpr std::array result_columns{"kernel", "base_m", "base_n", "base_k", "used_cores", "duration_us",
                                    "tops",   "gb_s",   "bound",  "cliff",  "caveats",    "error"};

bool is_sweep_result(std::string_view name) { return name == "series" || std::ranges::count(result_columns, name) > 0; }

void require_within_limit(std::size_t points) {
    if (points > most_sweep_points)
        throw InputError("the sweep has more than the limit of {} points", most_sweep_points);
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
    for (; value <= last; value = multiplies ? (value > last / step ? last + 1 : value * step) : value + step) {
        values.push_back(fmt::to_string(value));
        require_within_limit(values.size());
    }
}

void add_axis(std::vector<SweepPoint>& points, const std::string& name, const std::vector<std::string>& values) {
    require_within_limit(points.size() * values.size());
    for (const SweepPoint& point : std::exchange(points, {})) {
        for (const std::string& value : values) points.emplace_back(point).emplace_back(name, value);
    }
}

/// The request field that takes a setting of this name: "tile" or "set". Null if neither does.
const char* settings_field_of(const std::string& name) {
    if (name == "kernel" || std::ranges::count(tiling_fields(), name, &TilingField::name) > 0) return "tile";
    return std::ranges::count(soc_figures(), name, &Figure::key) > 0 ? "set" : nullptr;
}

/// The option, tiling field or figure that a heading such as "Base M" means. Any other heading stays as it is.
std::string name_of_column(const std::string& heading) {
    const std::string key = column_key(heading);
    if (key == "x1scale") return "per_token";  // as tables of device runs call it
    if (key == "kernel") return "kernel";
    if (const RequestField* field = find_request_field(key)) return std::string(field->name);
    for (const TilingField& field : tiling_fields()) {
        if (column_key(field.name) == key) return std::string(field.name);
    }
    for (const Figure& figure : soc_figures()) {
        if (column_key(figure.key) == key) return std::string(figure.key);
    }
    return heading;
}

Request request_at(const SweepPoint& point) {
    Request request;
    for (const auto& [name, value] : point) {
        if (value.empty()) continue;
        if (find_request_field(name) != nullptr) set_field(request, name, value);
        if (const char* field = settings_field_of(name)) set_field(request, field, fmt::format("{}={}", name, value));
    }
    return request;
}

Json number_or_text(const std::string& text) {
    const Json number = Json::parse(text, nullptr, false);
    return number.is_number() && number.dump() == text ? number : Json(text);
}

std::string cliff_at(const std::vector<Json*>& series, std::size_t index, const Json& fastest_later) {
    const auto time = [](const Json& row) { return row["duration_us"].get<double>(); };
    const Json& row = *series[index];
    if (time(row) > least_cliff * time(fastest_later)) {
        return fmt::format("{:.0f}% slower than the larger m {}", 100 * (time(row) / time(fastest_later) - 1),
                           fastest_later["m"].dump());
    }
    const Json& before = *series[index == 0 ? 0 : index - 1];
    const double growth = row["m"].get<double>() / before["m"].get<double>();
    if (time(row) <= least_cliff * growth * time(before)) return "";
    return fmt::format("{:.0f}% more time than m {} for {:.0f}% more rows", 100 * (time(row) / time(before) - 1),
                       before["m"].dump(), 100 * (growth - 1));
}

}  // namespace

std::vector<std::string> expand_values(std::string_view text, char separator, std::string_view what) {
    std::vector<std::string> values;
    for (const std::string_view item : split(text, separator)) {
        const bool is_range = item.find(':') != std::string_view::npos && item.find_first_of("0123456789") == 0;
        is_range ? append_range(values, item, what) : values.push_back(std::string(item));
    }
    if (values.empty()) throw InputError("{} has no value", what);
    return values;
}

std::vector<SweepPoint> expand_sweep(const SweepPoint& axes) {
    std::vector<SweepPoint> points(1);
    SweepPoint ordered = axes;
    std::ranges::stable_partition(ordered, [](const auto& axis) { return axis.first != "m"; });
    for (const auto& [name, text] : ordered) {
        if (name == "tile" || name == "set") {
            for (const auto& [key, values] : parse_settings(text, name)) {
                const char* field = settings_field_of(key);
                if (field == nullptr || field != name) throw InputError("{}: there is no field '{:.60}'", name, key);
                add_axis(points, key, expand_values(values, '/', key));
            }
        } else if (!is_sweep_label(name)) {
            add_axis(points, name, name == "bank" ? std::vector{text} : expand_values(text, ',', name));
        } else {
            throw InputError("there is no option '{:.60}'", name);
        }
    }
    return points;
}

std::vector<SweepPoint> read_sweep_points(const std::filesystem::path& file, const std::vector<SweepPoint>& defaults) {
    const CsvLayout layout{"any of m, k and n", [](const CsvRow& row) {
                               return row.has_column("m") || row.has_column("k") || row.has_column("n");
                           }};
    std::vector<std::string> names;
    std::vector<SweepPoint> points;
    read_csv(file, layout, [&](const CsvRow& row) {
        if (names.empty()) std::ranges::transform(row.header, std::back_inserter(names), name_of_column);
        require_within_limit(points.size() + defaults.size());
        for (SweepPoint point : defaults) {
            for (std::size_t index = 0; index < std::min(row.header.size(), row.cells.size()); ++index) {
                const std::string& name = names[index];
                const std::string& cell = row.cells[index];
                if (cell.empty() || name.empty()) continue;
                point.emplace_back(name, settings_field_of(name) != nullptr ? row.with_decimal_point(cell) : cell);
            }
            points.push_back(std::move(point));
        }
    });
    if (points.empty()) throw InputError("{}: it has no rows", file.string());
    return points;
}

bool is_sweep_label(const std::string& name) {
    return find_request_field(name) == nullptr && settings_field_of(name) == nullptr;
}

std::vector<std::string> sweep_inputs(const Json& rows) {
    std::vector<std::string> names;
    std::set<std::string> seen;
    for (const Json& row : rows) {
        for (const auto& [name, value] : row.items()) {
            if (!is_sweep_result(name) && seen.insert(name).second) names.push_back(name);
        }
    }
    return names;
}

Json sweep_row(const SweepPoint& point) {
    Json row = Json::object();
    std::string series;
    for (const auto& [name, value] : point) {
        row[is_sweep_result(name) ? "given_" + name : name] = number_or_text(value);
        if (!is_sweep_label(name) && name != "m")
            series += fmt::format("{}{} {}", series.empty() ? "" : ", ", name, value);
    }
    try {
        const Request request = request_at(point);
        const Job job = make_job(request);
        const Timing timing = simulate_timing(job, request.timing);
        Json run = run_document(job, request.timing, &timing);
        row.update({{"soc", job.soc.name},
                    {"m", job.problem.m},
                    {"k", job.problem.k},
                    {"n", job.problem.n},
                    {"series", series}});
        run.update(Json(run["tiling"]));
        for (const char* column : result_columns) row[column] = run[column];
    } catch (const InputError& error) {
        row["error"] = error.what();
    }
    return row;
}

Json sweep_document(std::vector<Json> rows) {
    std::map<std::string, std::vector<Json*>> all_series;
    for (Json& row : rows) {
        if (row["error"].is_null()) all_series[row["series"]].push_back(&row);
    }
    for (auto& [name, series] : all_series) {
        std::ranges::stable_sort(series, {}, [](const Json* row) { return (*row)["m"].get<Elements>(); });
        const Json* fastest_later = series.back();
        for (std::size_t index = series.size(); index-- > 0;) {
            const std::string cliff = cliff_at(series, index, *fastest_later);
            if (!cliff.empty()) (*series[index])["cliff"] = cliff;
            if ((*series[index])["duration_us"] < (*fastest_later)["duration_us"]) fastest_later = series[index];
        }
    }
    Json document = new_document("sweep");
    document["rows"] = std::move(rows);
    return document;
}

Json sweep(const std::vector<SweepPoint>& points, const Workers& workers) {
    return sweep_document(workers.map(std::ssize(points), [&](Count index) { return sweep_row(points[index]); }));
}

std::string sweep_csv(const Json& document) {
    std::vector<std::string> header = sweep_inputs(document["rows"]);
    header.insert(header.end(), result_columns.begin(), result_columns.end());
    std::string text = csv_line(header);
    for (const Json& row : document["rows"]) {
        std::vector<std::string> cells;
        for (const std::string& name : header) {
            const Json value = row.value(name, Json());
            std::string& cell = cells.emplace_back(value.is_string()   ? value.get<std::string>()
                                                   : value.is_number() ? value.dump()
                                                                       : "");
            if (value.is_number_float() && is_sweep_result(name)) cell = fmt::format("{:.3f}", value.get<double>());
            if (value.is_array()) cell = fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), "; "));
        }
        text += csv_line(cells);
    }
    return text;
}

}  // namespace cubesim
