#include "traces/profile_task.hpp"

#include <gtest/gtest.h>

namespace cubesim {
namespace {

TEST(ProfileTask, ATaskIsKnownByItsTypeOrElseByAWholeWordOfItsName) {
    const auto kind = [](std::string_view type, std::string_view name) {
        return kind_of_task(type, name, [](std::string_view word) { return word == "Quant" ? "Quant" : ""; });
    };
    for (const char* name : {"Quant", "Quant_12", "aclnnQ_Quant_Quant", "layer.0/Quant_3", "Quant_ND_int8_mix_aic"})
        EXPECT_EQ(kind("", name).type, "Quant") << name;
    for (const char* name : {"AddQuant", "aclnnQ_Quant_TransData", "Quant/Cast", ""})
        EXPECT_EQ(kind("", name).type, "") << name;
    EXPECT_EQ(kind("Cast", "Quant").type, "");
    EXPECT_EQ(kind("mix", "Quant_1").type, "Quant");
    EXPECT_FALSE(kind("SuperKernel", "sk_1_start_Quant_a_end_Quant_a").fused);
    EXPECT_TRUE(kind("SuperKernel", "sk_1_start_Quant_a_end_Quant_b").fused);
}

}  // namespace
}  // namespace cubesim
