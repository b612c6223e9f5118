#include "studies/verify/differences.hpp"

#include <algorithm>

#include "studies/verify/patterns.hpp"

namespace cubesim {

void UlpHistogram::add(const Tensor& one, const Tensor& other) {
    for (Elements index = 0, size = one.size(); index < size; ++index) {
        if (one.bits(index) == other.bits(index)) {
            ++bins.front().count;
            continue;
        }
        const std::int64_t distance = ulp_distance(one.dtype, one.bits(index), other.bits(index));
        ++std::ranges::lower_bound(bins, distance, {}, &Bin::most)->count;
        if (distance < ulps_to_infinity) largest = std::max(largest, distance);
    }
}

Count UlpHistogram::nonzero() const {
    Count count = 0;
    for (const Bin& bin : bins) count += bin.most > 0 ? bin.count : 0;
    return count;
}

MismatchMap MismatchMap::over(const Tensor& output) {
    constexpr Elements most_cells_along = 64;
    const Elements columns = std::max<Elements>(row_length(output), 1);
    const Elements rows = std::max<Elements>(output.size() / columns, 1);
    MismatchMap map{rows, columns, ceil_div(rows, most_cells_along), ceil_div(columns, most_cells_along)};
    map.counts.assign(ceil_div(rows, map.cell_rows), std::vector<Count>(ceil_div(columns, map.cell_columns)));
    return map;
}

}  // namespace cubesim
