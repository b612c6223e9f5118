#include "base/numbers/dtype.hpp"

#include <gtest/gtest.h>

#include <string>

#include "base/error.hpp"
#include "base/numbers/elements.hpp"

namespace cubesim {
namespace {

TEST(DTypes, EachIsFoundByItsNamesAndIsAsWideAsTheySay) {
    for (const DTypeRow& row : dtype_rows) {
        EXPECT_EQ(find_dtype(name_of(row.dtype)), row.dtype);
        EXPECT_EQ(find_dtype(row.short_name), row.dtype);
        EXPECT_TRUE(row.name.ends_with(std::to_string(bytes_for(8, row.dtype))));
        EXPECT_EQ(is_float(row.dtype), row.name.find("float") != std::string_view::npos);
    }
}

TEST(DTypes, NoOptionTakesOneThatIsOnlyInKernels) {
    EXPECT_EQ(parse_dtype("BF16"), DType::bfloat16);
    EXPECT_THROW(parse_dtype("uint8"), InputError);
}

TEST(DTypes, TheFirstInt4IsInTheLowHalfOfAByte) {
    std::array<std::byte, 4> bytes{};
    for (Elements i = 0; i < 8; ++i) store_bits(DType::int4, bytes.data(), i, i < 7 ? i + 1 : -8);
    EXPECT_EQ(load<std::uint32_t>(bytes.data()), 0x87654321);
    EXPECT_EQ(value_of(DType::int4, load_bits(DType::int4, bytes.data(), 7)), -8);
}

TEST(DTypes, AFractalIsAsDeepAsABlockHoldsElements) {
    EXPECT_EQ(fractal_depth(DType::int8), 32);
    EXPECT_EQ(fractal_depth(DType::bfloat16), 16);
    EXPECT_EQ(macs_per_cycle(DType::float16), 4096);
}

}  // namespace
}  // namespace cubesim
