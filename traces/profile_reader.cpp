#include "traces/profile_reader.hpp"

#include <algorithm>
#include <numeric>

#include "base/files/csv.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/dtype_rules.hpp"
#include "kernels/quant_matmul/profiler_row.hpp"
#include "traces/profile_tensors.hpp"

namespace cubesim {
namespace {

constexpr std::size_t most_measured_cases = 20'000;
constexpr std::size_t most_skip_reasons = 50;
constexpr std::size_t longest_label = 100;
constexpr double longest_duration_us = 1e12;

bool is_run_table(const CsvRow& row) { return row.has_column("m") && row.has_column("k") && row.has_column("n"); }

const CsvLayout profile_layout{
    "a profiler's columns (Name and Duration(us)), or m, k, n and duration_us", [](const CsvRow& row) {
        const bool has_duration = row.has_column("Duration(us)") || row.has_column("Task Duration(us)");
        return has_duration && (is_run_table(row) || row.has_column("Name") || row.has_column("Op Name") ||
                                row.has_column("OP Type") || row.has_column("Type"));
    }};

bool mentions(std::string_view text, std::string_view word) {
    return lower_case(text).find(lower_case(word)) != std::string::npos;
}

bool is_our_operator(const CsvRow& row) {
    const std::string_view type = row.either("OP Type", "Type");
    return type.empty() ? mentions(row.either("Op Name", "Name"), quant_matmul_profiler_type)
                        : lower_case(type) == lower_case(quant_matmul_profiler_type);
}

/// In such a table a batch is one of both operands.
Problem problem_from_run_table(const CsvRow& row, bool usually_transposed) {
    const auto flag = [&](std::string_view column, bool usual) {
        return row[column].empty() ? usual : parse_flag(row[column], column);
    };
    const auto dtype = [&](std::string_view column) {
        return row[column].empty() || lower_case(row[column]) == "none" ? std::nullopt
                                                                        : std::optional(parse_dtype(row[column]));
    };
    Problem problem{.m = parse_size(row["m"], "m"),
                    .k = parse_size(row["k"], "k"),
                    .n = parse_size(row["n"], "n"),
                    .x1_batch = parse_shape(row["batch"] == "1" ? "" : row["batch"], "batch"),
                    .transpose_x1 = flag("transpose_x1", false),
                    .transpose_x2 = flag("transpose_x2", usually_transposed),
                    .x2_format = row["x2_format"].empty() ? Format::nz : parse_format(row["x2_format"]),
                    .per_channel = !mentions(row["note"], "per-tensor"),
                    .per_token = flag("x1_scale", flag("per_token", false)),
                    .bias_dtype = dtype("bias_dtype")};
    problem.x2_batch = problem.x1_batch;
    problem.out_dtype =
        dtype("out_dtype").value_or(problem.per_token && !usually_transposed ? DType::bfloat16 : DType::float16);
    problem.x2_scale_dtype = passed_scale_dtype(dtype("x2_scale_dtype"), problem.out_dtype, problem.per_token);
    return problem;
}

Problem problem_from_tensor_cells(const CsvRow& row, bool on_310p) {
    const auto cell = [&](std::size_t index) { return row[tensor_columns.at(index)]; };
    LaunchDescription launch{.inputs = tensors_in(cell(0), cell(1), cell(2)),
                             .outputs = tensors_in(cell(3), cell(4), cell(5))};
    if (launch.inputs.size() < 2)
        throw InputError(
            "no shapes were recorded: profile at level 1 (ProfilerLevel.Level1, or msprof --task-time=l1)");
    if (!row["transpose_x1"].empty()) launch.inputs[0].transposed = parse_flag(row["transpose_x1"], "transpose_x1");
    if (!row["transpose_x2"].empty()) launch.inputs[1].transposed = parse_flag(row["transpose_x2"], "transpose_x2");
    return problem_of(launch, Soc{.family = on_310p ? Family::atlas_310p : Family::atlas_a2});
}

MeasuredCase case_of(const CsvRow& row, Family family) {
    const auto label = [&](std::string_view column) { return std::string(row[column].substr(0, longest_label)); };
    const bool on_310p = row["soc"].empty() ? family == Family::atlas_310p : mentions(row["soc"], "310p");
    return {is_run_table(row) ? problem_from_run_table(row, on_310p) : problem_from_tensor_cells(row, on_310p),
            label("soc"),
            label("source"),
            label("quality"),
            lower_case(row["OP State"]) == "static" || mentions(row["note"], "static-shape"),
            lower_case(row["cache"]) == "warm"};
}

class ProfileBuilder {
public:
    explicit ProfileBuilder(Family family) : family_(family) {}

    void operator()(const CsvRow& row) {
        if (!is_run_table(row) && !is_our_operator(row)) {
            ++profile_.other_operators;
            return;
        }
        try {
            add_launch(row);
        } catch (const InputError& error) {
            profile_.skip(error.what());
        }
        if (tallies_.size() > most_measured_cases)
            throw InputError("it has more than the limit of {} different shapes", most_measured_cases);
    }

    Profile finish() {
        profile_.measurements.resize(tallies_.size());
        for (auto& [measured, tally] : tallies_) {
            std::vector<double>& durations = tally.durations;
            std::ranges::sort(durations);
            const double median = std::midpoint(durations[(durations.size() - 1) / 2], durations[durations.size() / 2]);
            Measurement& measurement = profile_.measurements[tally.order] = {measured, std::ssize(durations), median};
            for (const auto& [key, sum] : tally.counters) measurement.counters[key] = sum.first / sum.second;
        }
        return std::move(profile_);
    }

private:
    struct Tally {
        explicit Tally(std::size_t place) : order(place) {}

        std::size_t order;
        std::vector<double> durations;
        std::map<std::string_view, std::pair<double, Count>> counters;
    };

    void add_launch(const CsvRow& row) {
        if (row.cells.size() < row.header.size() && !is_run_table(row)) throw InputError("the row is cut short");
        const MeasuredCase measured = case_of(row, family_);
        const std::string_view duration_cell = row.either("Task Duration(us)", "Duration(us)");
        const double duration = row.number(duration_cell, "the duration");
        if (duration < 1e-3 || duration > longest_duration_us)
            throw InputError("the duration must be from 0.001 to {:g} us", longest_duration_us);
        const bool has_decimal_comma = duration_cell.find(',') != std::string_view::npos;
        std::vector<std::pair<std::string_view, double>> counters;
        const auto read_counter = [&](std::string_view key, std::string_view cell) {
            if (has_decimal_comma && cell.find('.') != std::string_view::npos)
                throw InputError(
                    "{} has a point, but the duration a decimal comma: save it without thousands separators", key);
            if (!cell.empty()) counters.emplace_back(key, row.number(cell, key));
        };
        read_counter("block_dim", row.either("Block Dim", "Block Num"));
        for (const CounterColumn& counter : counter_columns()) {
            // The 310P's columns lack the prefix that says which kind of core they count.
            const bool has_bare_name = counter.column.starts_with("aic_") || counter.key == "vec_us";
            const std::string_view cell = row.either(counter.column, counter.key);
            read_counter(counter.key, cell.empty() && has_bare_name ? row[counter.column.substr(4)] : cell);
        }

        Tally& tally = tallies_.try_emplace(measured, tallies_.size()).first->second;
        tally.durations.push_back(duration);
        for (const auto& [key, value] : counters) {
            tally.counters[key].first += value;
            ++tally.counters[key].second;
        }
    }

    Family family_;
    Profile profile_;
    std::map<MeasuredCase, Tally> tallies_;
};

}  // namespace

void Profile::skip(const std::string& reason, Count launches) {
    skipped[skipped.size() < most_skip_reasons || skipped.contains(reason) ? reason : "other reasons"] += launches;
}

Profile read_profile(const std::filesystem::path& path, Family family) {
    ProfileBuilder builder(family);
    read_csv(path, profile_layout, std::ref(builder));
    return builder.finish();
}

Profile read_profile(std::istream& input, Family family) {
    ProfileBuilder builder(family);
    read_csv(input, profile_layout, std::ref(builder));
    return builder.finish();
}

}  // namespace cubesim
