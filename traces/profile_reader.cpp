#include "traces/profile_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "traces/profile_database.hpp"
#include "traces/profile_files.hpp"
#include "traces/profile_row.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_measured_cases = 20'000;
constexpr std::size_t max_other_types = 5;
constexpr Count max_remarks_noted = 3;
constexpr Count samples_of_a_file = 200;
constexpr Count max_sampled_rows = 20'000;

/// Launches, grouped by what they ran.
struct LaunchGroups {
    std::map<MeasuredCase, std::size_t> places;
    std::vector<Tally> tallies;
    SkippedLaunches skipped;
    Count rows = 0;

    void add(MeasuredCase measured, double duration_us, const Tally::CounterValues& counters) {
        const std::size_t place = places.try_emplace(std::move(measured), places.size()).first->second;
        tallies.resize(places.size());
        tallies[place].add(duration_us, counters);
    }
};

class ProfileBuilder {
public:
    explicit ProfileBuilder(const ProfileInterest& interest) : interest_(interest) {}

    void read(const std::filesystem::path& file) {
        profile_.files.push_back(file);
        table_.reset();
        if (is_sqlite_file(file)) {
            note(read_profile_database(file, std::ref(*this)));
        } else {
            read_csv(file, profile_layout(), std::ref(*this));
        }
    }

    void operator()(const CsvRow& row) {
        if (!table_) begin_table(row);
        const ProfileColumns& columns = table_->columns;
        const TaskKind kind = kind_of_task(row[columns.type], row[columns.name], interest_.lookup);
        sample_chip(row);
        // In a plain table, a name may be a layer's. A row that gives no type is of the default operator, unless other
        // rows are known by their names.
        const bool is_anonymous = !columns.type && (!columns.name || columns.m);
        if (!columns.is_export() && row.is_remark()) {
            if (++remarks_ <= max_remarks_noted)
                note(fmt::format("line {} is a total or a remark, and no launch", row.line));
        } else if (!kind.type.empty()) {
            add_launch(row, kind, named_);
        } else if (is_anonymous) {
            add_launch(row, {interest_.default_type}, anonymous_);
        } else if (row[columns.type].empty() && row[columns.name].empty() && !columns.is_export()) {
            named_.skipped.add("the row names no operator", SkippedLaunches::Why::unreadable, 1, row.line);
        } else {
            add_other(row[columns.type].empty() ? row[columns.name] : row[columns.type]);
        }
        table_->require_one_decimal_mark();
    }

    Profile finish() {
        LaunchGroups& groups = anonymous_.rows > 0 && named_.rows == 0 ? anonymous_ : named_;
        if (&groups == &named_) profile_.other_operators += anonymous_.rows;
        profile_.skipped = std::move(groups.skipped);
        profile_.measurements.resize(groups.places.size());
        for (const auto& [measured, place] : groups.places)
            profile_.measurements[place] = {measured, std::move(groups.tallies[place])};
        return std::move(profile_);
    }

private:
    void note(const std::string& text) {
        if (!text.empty()) add_once(profile_.notes, text);
    }

    void begin_table(const CsvRow& header) {
        const ProfileColumns& columns = table_.emplace(header).columns;
        options_ = interest_.option_columns ? interest_.option_columns(header) : OptionColumns{};
        sampled_rows_ = cube_samples_ = 0;
        profile_.clues.unsplit_cores |= header.has_column("total_cycles") || header.has_column("vec_ratio");
        if (columns.is_export()) return;

        const std::string& duration = header.header.at(columns.duration.value_or(0));
        if (!column_key(duration).starts_with("duration")) note(fmt::format("the times are those of {:.60}", duration));
        std::vector<std::string_view> unused;
        for (std::size_t index = 0; index < header.header.size(); ++index) {
            const bool is_used =
                std::ranges::count(columns.known, index) + std::ranges::count(options_.indices, index) > 0;
            if (!is_used && !header.header[index].empty()) unused.push_back(header.header[index]);
        }
        if (!unused.empty())
            note(fmt::format("these columns are not used: {:.400}", fmt::to_string(fmt::join(unused, ", "))));
    }

    void add_launch(const CsvRow& row, const TaskKind& kind, LaunchGroups& groups) {
        ++groups.rows;
        if (kind.fused) {
            groups.skipped.add(fmt::format("{} is fused with other operators in a SuperKernel", kind.type),
                               SkippedLaunches::Why::left_out, 1, row.line);
            return;
        }
        try {
            MeasuredCase measured = table_->case_of(row);
            measured.launch.type = kind.type;
            if (options_.read) measured.options = options_.read(row);
            const double duration_us = table_->duration_us(row);
            groups.add(std::move(measured), duration_us, table_->counters_of(row));
        } catch (const InputError& error) {
            groups.skipped.add(error.what(), SkippedLaunches::Why::unreadable, 1, row.line);
        }
        if (groups.places.size() > max_measured_cases)
            throw InputError("it has more than the limit of {} different shapes", max_measured_cases);
    }

    void add_other(std::string_view type) {
        ++profile_.other_operators;
        std::vector<std::string>& types = profile_.other_types;
        if (types.size() < max_other_types && !type.empty()) add_once(types, type.substr(0, 60));
    }

    void sample_chip(const CsvRow& row) {
        if (cube_samples_ >= samples_of_a_file || ++sampled_rows_ > max_sampled_rows ||
            !row[table_->columns.soc].empty())
            return;
        try {
            Tally::CounterValues counters = table_->counters_of(row);
            const double blocks = counters[block_dim_key];
            const double duration_us = table_->duration_us(row);
            const ChipClues::Sample cube{blocks, counters["aic_total_cycles"], counters["aicore_time_us"], duration_us,
                                         counters["cube_util_pct"]};
            const ChipClues::Sample vector{blocks, counters["aiv_total_cycles"], counters["aiv_time_us"], duration_us};
            const auto is_whole = [](const ChipClues::Sample& sample) {
                return sample.blocks >= 1 && sample.cycles > 0 && sample.core_time_us > 0;
            };
            if (is_whole(cube)) {
                profile_.clues.cube_samples.push_back(cube);
                ++cube_samples_;
            } else if (is_whole(vector) && sampled_rows_ <= samples_of_a_file) {
                profile_.clues.vector_samples.push_back(vector);
            }
        } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a row that matters is reported as a launch
        }
    }

    const ProfileInterest& interest_;
    Profile profile_;
    LaunchGroups named_;
    LaunchGroups anonymous_;
    Count remarks_ = 0;

    // Of the file that is being read.
    std::optional<ProfileRowReader> table_;
    OptionColumns options_;
    Count sampled_rows_ = 0;
    Count cube_samples_ = 0;
};

}  // namespace

Profile read_profile(const std::filesystem::path& path, const ProfileInterest& interest) {
    ProfileBuilder builder(interest);
    for (const std::filesystem::path& file : profile_files(path)) builder.read(file);
    return builder.finish();
}

Profile read_profile(std::istream& input, const ProfileInterest& interest) {
    ProfileBuilder builder(interest);
    read_csv(input, profile_layout(), std::ref(builder));
    return builder.finish();
}

}  // namespace cubesim
