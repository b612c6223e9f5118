#include "studies/verify/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace cubesim {
namespace {

// Differences that are constant down each column, as wrong scales and biases leave them.

constexpr std::size_t max_ranges_named = 4;
constexpr double min_share_explained = 0.9;

/// The numbers that a column's values allow, given their rounding.
struct AllowedNumbers {
    double lowest = -HUGE_VAL;
    double highest = HUGE_VAL;

    void narrow(const AllowedNumbers& other) {
        *this = {std::max(lowest, other.lowest), std::min(highest, other.highest)};
    }
    bool empty() const { return !(lowest <= highest); }
    double middle() const { return (lowest + highest) / 2; }
};

constexpr AllowedNumbers no_number_fits{1, 0};

struct Column {
    Count mismatches = 0;
    AllowedNumbers ratio;
    AllowedNumbers shift;
};

struct ColumnRange {
    Elements first;
    Elements last;
    Count mismatches;
    AllowedNumbers number;
};

/// A little more than a rounding, since a scale is rounded too.
double slack_of(DType dtype, double value) {
    if (!is_float(dtype)) return 0.5;
    if (dtype == DType::float32) return std::abs(value) * 0x1p-22;
    return dtype == DType::float16 ? std::max(std::abs(value) * 0x1p-10, 0x1p-24) : std::abs(value) * 0x1p-7;
}

bool is_clipped(DType dtype, double value) {
    return std::isinf(value) || (dtype == DType::int8 && (value == INT8_MIN || value == INT8_MAX)) ||
           (dtype == DType::float16 && std::abs(value) == largest_float16);
}

std::vector<Column> survey_columns(const OutputComparison& comparison) {
    const DType dtype = comparison.ours.dtype;
    std::vector<Column> columns(row_length(comparison.ours));
    for (Elements index = 0; index < comparison.ours.size(); ++index) {
        Column& column = columns[index % columns.size()];
        const double ours = value_of(dtype, comparison.ours.bits(index));
        const double dump = value_of(dtype, comparison.dump.bits(index));
        column.mismatches += comparison.differs(index) ? 1 : 0;
        if (std::isnan(ours) != std::isnan(dump)) column.ratio = column.shift = no_number_fits;
        if (std::isnan(ours + dump) || is_clipped(dtype, ours) || is_clipped(dtype, dump)) continue;
        const double our_slack = slack_of(dtype, ours);
        const double dump_slack = slack_of(dtype, dump);
        column.shift.narrow({dump - ours - our_slack - dump_slack, dump - ours + our_slack + dump_slack});
        if (ours == 0 && dump != 0 && is_float(dtype)) column.ratio = no_number_fits;
        if (std::abs(ours) <= our_slack) continue;
        const double spread = (dump_slack + std::abs(dump / ours) * our_slack) / (std::abs(ours) - our_slack);
        column.ratio.narrow({dump / ours - spread, dump / ours + spread});
    }
    return columns;
}

/// Runs of differing columns that share a number other than `neutral`; none if some column has no such number.
std::vector<ColumnRange> ranges_of(const std::vector<Column>& columns, AllowedNumbers Column::* kind, double neutral) {
    std::vector<ColumnRange> ranges;
    for (Elements index = 0; index < std::ssize(columns); ++index) {
        const AllowedNumbers& own = columns[index].*kind;
        if (columns[index].mismatches == 0) continue;
        if (own.empty()) return {};
        const bool continues_range = !ranges.empty() && ranges.back().last == index - 1;
        AllowedNumbers shared = continues_range ? ranges.back().number : no_number_fits;
        shared.narrow(own);
        if (shared.empty()) {
            ranges.push_back({index, index, columns[index].mismatches, own});
        } else {
            ranges.back() = {ranges.back().first, index, ranges.back().mismatches + columns[index].mismatches, shared};
        }
    }
    Count mismatches = 0;
    Count explained = 0;
    for (const ColumnRange& range : ranges) {
        const bool is_rounding = range.number.lowest <= neutral && neutral <= range.number.highest;
        mismatches += range.mismatches;
        explained += range.mismatches >= min_evidence && !is_rounding ? range.mismatches : 0;
    }
    return explained >= min_share_explained * mismatches ? ranges : std::vector<ColumnRange>{};
}

std::string ranges_text(const std::vector<ColumnRange>& ranges) {
    std::string text;
    for (const ColumnRange& range : std::span(ranges).first(std::min(ranges.size(), max_ranges_named))) {
        text += fmt::format("{}{:.3g} in columns {} to {}", text.empty() ? "" : ", ", range.number.middle(),
                            range.first, range.last);
    }
    return ranges.size() > max_ranges_named
               ? fmt::format("{}, and so on in {} more ranges", text, ranges.size() - max_ranges_named)
               : text;
}

// A part of the dump that still holds what its buffer was filled with.

struct Extent {
    Elements first = INT64_MAX;
    Elements last = -1;

    void include(Elements place) { *this = {std::min(first, place), std::max(last, place)}; }
};

}  // namespace

void UlpHistogram::add(const Tensor& one, const Tensor& other) {
    for (Elements index = 0, size = one.size(); index < size; ++index) {
        if (one.bits(index) == other.bits(index)) {
            ++bins.front().count;
            continue;
        }
        const std::int64_t distance = ulp_distance(one.dtype, one.bits(index), other.bits(index));
        ++std::ranges::lower_bound(bins, distance, {}, &Bin::maximum)->count;
        if (distance < ulps_to_infinity) largest = std::max(largest, distance);
    }
}

Count UlpHistogram::nonzero() const {
    Count count = 0;
    for (const Bin& bin : bins) count += bin.maximum > 0 ? bin.count : 0;
    return count;
}

MismatchMap MismatchMap::over(const Tensor& output) {
    constexpr Elements max_cells_along = 64;
    const Elements columns = std::max<Elements>(row_length(output), 1);
    const Elements rows = std::max<Elements>(output.size() / columns, 1);
    MismatchMap map{rows, columns, ceil_div(rows, max_cells_along), ceil_div(columns, max_cells_along)};
    map.counts.assign(ceil_div(rows, map.cell_rows), std::vector<Count>(ceil_div(columns, map.cell_columns)));
    return map;
}

std::optional<Explanation> explain_as_repacked(const OutputComparison& comparison, Count mismatches) {
    if (comparison.ours.dtype != DType::int4 || mismatches < min_evidence) return std::nullopt;
    BestExplanation best(comparison, mismatches);
    for (const auto& [mask, unit] : {std::pair{1, "byte"}, {7, "int32"}}) {
        if ((row_length(comparison.ours) & mask) != 0) continue;
        best.consider(
            "nibble_order",
            fmt::format("the dump has the first value in the highest four bits of each {}, but the device writes "
                        "it into the lowest",
                        unit),
            [&, flip = mask](Elements index) { return comparison.agrees(index, comparison.ours.bits(index ^ flip)); });
    }
    return best.found();
}

std::optional<Explanation> explain_by_columns(const OutputComparison& comparison) {
    const std::vector<Column> columns = survey_columns(comparison);
    if (const auto ranges = ranges_of(columns, &Column::ratio, 1); !ranges.empty()) {
        return Explanation{
            "column_ratio",
            fmt::format("the dump is ours times a constant ratio: {}. Scales may be mis-loaded or permuted",
                        ranges_text(ranges))};
    }
    if (const auto ranges = ranges_of(columns, &Column::shift, 0); !ranges.empty()) {
        return Explanation{
            "column_shift",
            fmt::format(
                "the dump is ours plus a constant: {}. One side may have a bias or an offset that the other lacks",
                ranges_text(ranges))};
    }
    return std::nullopt;
}

std::optional<Explanation> explain_as_unwritten(const OutputComparison& comparison) {
    const Tensor& dump = comparison.dump;
    const Elements n = row_length(dump);
    Extent rows;
    Extent columns;
    Count mismatches = 0;
    for (Elements index = 0; index < dump.size(); ++index) {
        if (!comparison.differs(index)) continue;
        ++mismatches;
        rows.include(index / n);
        columns.include(index % n);
    }
    if (mismatches < min_evidence) return std::nullopt;

    const std::uint64_t filling = dump.bits(rows.first * n + columns.first);
    for (Elements row = rows.first; row <= rows.last; ++row) {
        for (Elements column = columns.first; column <= columns.last; ++column) {
            if (dump.bits(row * n + column) != filling) return std::nullopt;
        }
    }
    return Explanation{"unwritten",
                       fmt::format("the dump is {} throughout rows {} to {} and columns {} to {}: that part may never "
                                   "have been written, or was copied before the stream was synchronised",
                                   value_of(dump.dtype, filling), rows.first, rows.last, columns.first, columns.last)};
}

}  // namespace cubesim
