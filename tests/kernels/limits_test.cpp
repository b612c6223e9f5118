#include <gmock/gmock.h>

#include "kernels/operator.hpp"

namespace cubesim {
namespace {

using Sizes = std::map<std::string_view, std::string_view>;

void plan_with_sizes(const Operator& op, Sizes sizes) {
    sizes.merge(Sizes{{"m", "16"}, {"k", "128"}, {"n", "128"}, {"swiglu_mode", "1"}});
    if (op.name().starts_with("grouped")) sizes.emplace("experts", "1");
    Values values;
    for (const Field& field : op.fields()) {
        if (sizes.contains(field.name)) values.set(field.name, field.parse(sizes.at(field.name)));
    }
    op.plan({builtin_soc("910B2")}, op.call_from_fields(values), {});
}

TEST(Limits, HoldForEveryOperatorThatTakesTime) {
    const auto is_past_limit = testing::ThrowsMessage<NotModelled>(testing::HasSubstr("may be at most"));
    for (const Operator* op : operators()) {
        if (op->fields().empty()) continue;
        SCOPED_TRACE(op->name());
        EXPECT_NO_THROW(plan_with_sizes(*op, {{"m", "16777216"}}));
        EXPECT_THAT([&] { plan_with_sizes(*op, {{"m", "16777217"}}); }, is_past_limit);
        EXPECT_THROW(plan_with_sizes(*op, {{"k", "1048608"}}), InputError);
        if (std::ranges::count(op->fields(), "batch", &Field::name) == 0) continue;
        EXPECT_THAT([&] { plan_with_sizes(*op, {{"m", "4096"}, {"batch", "4097"}}); }, is_past_limit);
    }
}

TEST(Limits, AGroupedMatmulHasAtMostAsManyMultiplyAddsAsAMatmul) {
    const Sizes sizes{{"m", "100000"}, {"k", "65504"}, {"n", "200000"}, {"transpose_x2", "1"}};
    EXPECT_THAT([&] { plan_with_sizes(operator_named("grouped_matmul"), sizes); },
                testing::ThrowsMessage<NotModelled>(testing::HasSubstr("multiply-adds")));
}

}  // namespace
}  // namespace cubesim
