#include "base/numbers/dtype.hpp"

#include <gtest/gtest.h>

#include <string>

namespace cubesim {
namespace {

TEST(DTypes, EachIsFoundByItsNamesAndIsAsWideAsTheySay) {
    for (const DTypeRow& row : dtype_rows) {
        EXPECT_EQ(parse_dtype(name_of(row.dtype)), row.dtype);
        EXPECT_EQ(parse_dtype(row.short_name), row.dtype);
        EXPECT_TRUE(row.name.ends_with(std::to_string(bytes_for(8, row.dtype))));
        EXPECT_EQ(is_float(row.dtype), row.name.find("float") != std::string_view::npos);
    }
}

TEST(DTypes, AFractalIsAsDeepAsABlockHoldsElements) {
    EXPECT_EQ(fractal_depth(DType::int8), 32);
    EXPECT_EQ(fractal_depth(DType::bfloat16), 16);
    EXPECT_EQ(macs_per_cycle(DType::float16), 4096);
}

}  // namespace
}  // namespace cubesim
