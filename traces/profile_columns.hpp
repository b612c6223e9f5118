// Which column of a profile or a table holds what, under the many headings that tools and people use.
#pragma once

#include "base/files/csv.hpp"

namespace cubesim {

/// The key of the number of launched cores, beside those of counter_columns().
constexpr std::string_view block_dim_key = "block_dim";

/// The counter that a heading such as "aic_mac_time(us)", "mac_exe_time(us)" or "mac_us" means; empty if none.
std::string_view counter_named(std::string_view heading);

struct ProfileColumns {
    using Column = CsvRow::Column;
    struct Tensors {
        Column shapes;
        Column dtypes;
        Column formats;
    };

    /// Throws InputError if a heading is ambiguous.
    explicit ProfileColumns(const CsvRow& header);

    /// Whether a profiler wrote the columns, as opposed to a person or a script.
    bool is_export() const { return (name || type) && !m && (start || core_type); }

    Column type;
    Column name;
    Column state;
    Column start;
    Column core_type;
    Column duration;
    double us_per_duration_unit = 1;
    Column m;  ///< a plain table's first size
    Tensors inputs;
    Tensors outputs;
    Column x2_format;
    Column transpose_x1;
    Column transpose_x2;
    Column attributes;
    Column soc;
    Column source;
    Column quality;
    Column packed_counters;  ///< "key=value;..."
    std::vector<std::pair<std::string_view, std::size_t>> counters;

    /// Those of the above that the table has.
    std::vector<std::size_t> known;
};

/// Finds the header of a profile or of a table of runs, and says what a near miss lacks.
CsvLayout profile_layout();

/// Why a file with these columns has no shapes, and how to get them.
std::string missing_shapes_advice(const CsvRow& header);

}  // namespace cubesim
