// Many calls of any operator, each timed on its own. The steps are apart so that Python can spread the rows over a
// cluster.
#pragma once

#include "base/host/workers.hpp"
#include "studies/document.hpp"
#include "studies/run/confidence.hpp"
#include "studies/sweep/points.hpp"

namespace cubesim {

struct SweepRow {
    using Numbers = std::vector<std::pair<std::string, std::int64_t>>;

    SweepPoint point;
    std::string error;  ///< why the point could not run, in which case the rest is empty

    std::string op;
    std::string soc;
    Numbers sizes;  ///< those of the operator's fields that are numbers
    std::string kernel;
    Numbers tiling;  ///< the block, or for an operator that has none every field
    Count used_cores = 0;
    double duration_us = 0;
    Interval interval_us;
    double total_us = 0;  ///< with the conversions
    Interval total_interval_us;
    std::vector<std::string> conversions;  ///< the tasks that the API adds
    double tops = 0;
    double gb_s = 0;
    std::string bound;
    std::vector<std::string> caveats;
    std::string cliff;  ///< set by join_sweep()

    /// What the point gives other than m and labels. Rows that share it are compared for cliffs.
    std::string series() const;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SweepRow, point, error, op, soc, sizes, kernel, tiling, used_cores, duration_us,
                                   interval_us, total_us, total_interval_us, conversions, tops, gb_s, bound, caveats)

struct Sweep {
    std::vector<SweepRow> rows;
    std::vector<std::string> inputs;   ///< the columns that tell what a row ran, labels among them
    std::vector<std::string> results;  ///< the columns that tell what came of it
    std::vector<std::string> notes;
    std::vector<std::string> warnings;

    /// The column of a point's name. It is given_NAME if a result has that name.
    std::string input_column(const std::string& name) const;
};

SweepRow sweep_row(const SweepPoint& point);

/// Finds the columns, and marks the cliffs.
Sweep join_sweep(std::vector<SweepRow> rows);

Sweep sweep(const std::vector<SweepPoint>& points, const Workers& workers);

Json sweep_document(const Sweep& sweep);

/// The document's `columns` of its rows.
std::string sweep_csv(const Json& document);

}  // namespace cubesim
