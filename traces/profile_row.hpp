// What one row of a profile or a table says.
#pragma once

#include "traces/profile.hpp"
#include "traces/profile_columns.hpp"

namespace cubesim {

/// Reads the rows of one table. Each function throws InputError for a row that it cannot read.
class ProfileRowReader {
public:
    explicit ProfileRowReader(const CsvRow& header) : columns(header) {}

    /// All but the operator's type and the options.
    MeasuredCase case_of(const CsvRow& row) const;
    double duration_us(const CsvRow& row);
    Tally::CounterValues counters_of(const CsvRow& row);

    /// Throws InputError if the numbers read so far had both marks, so that 1.234 or 1,234 may mean a thousand times
    /// more.
    void require_one_decimal_mark() const;

    ProfileColumns columns;

private:
    double number(const CsvRow& row, std::string_view cell, std::string_view what);

    struct DecimalMark {
        std::string example;    ///< a number that has it
        std::string ambiguous;  ///< one in which it may separate thousands
    };
    DecimalMark point_;
    DecimalMark comma_;
};

}  // namespace cubesim
