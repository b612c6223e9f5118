#include "device/session.hpp"

#include <gtest/gtest.h>

namespace cubesim::device {
namespace {

Session session_on(std::string_view soc) {
    return {{{builtin_soc(soc)}}, [](const std::string& /*message*/) {}};
}

std::shared_ptr<PlannedCall> plan_rows(Session& session, Elements m) {
    const Operator& op = operator_named("dynamic_quant");
    Values values;
    values.set("m", m);
    values.set("k", Elements{64});
    return session.plan(op, op.call_from_fields(values));
}

TEST(Session, PlansEachCallOnceForItsOwnChip) {
    Session session = session_on("910B3");
    Session other = session_on("910B1");
    const auto first = plan_rows(session, 8);
    EXPECT_NE(plan_rows(session, 9), first);
    EXPECT_EQ(plan_rows(other, 8)->plan->soc.name, "Ascend910B1");
    EXPECT_EQ(plan_rows(session, 8), first);
}

TEST(Session, SharesOneBoundOnKeptPlansWithAllOthers) {
    Session session = session_on("910B3");
    Session other = session_on("910B3");
    const std::weak_ptr<PlannedCall> first = plan_rows(session, 1);
    EXPECT_FALSE(first.expired());
    for (Elements m = 1; m <= 5000; ++m) plan_rows(other, m);
    EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace cubesim::device
