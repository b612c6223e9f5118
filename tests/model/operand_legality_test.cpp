// Operands that the hazard check refuses, in whatever order they are used.
#include "tests/model/hazard_verdicts.hpp"

namespace cubesim {
namespace {

using test::on_cube_core;
using test::on_vector_core;
using test::verdict;
using testing::HasSubstr;

TEST(Legality, WhatTheVendorsApiCannotExpressIsRefused) {
    for (const char* code : {"XSET S 0 (chip)", "BAR S"}) EXPECT_THAT(on_cube_core(code), HasSubstr("cannot be S"));
    for (const std::string pair : {"S>M", "S>MTE1", "MTE1>S", "M>MTE3", "MTE3>M", "S>FIX"})
        EXPECT_THAT(on_cube_core("SYNC " + pair + " 0"), HasSubstr("have no flag")) << pair;
    EXPECT_EQ(on_cube_core("SYNC M>S 0;SYNC FIX>S 0;SYNC S>MTE2 0;SYNC MTE3>MTE1 0"), "passes");

    for (const char* code : {"ABS UB:0 <- UB:256, 2 x 8 lanes, pitch {} <- 32", "DUP UB:0 <- 1, 2 x 8 lanes, pitch {}",
                             "ADD UB:0 <- UB:64, UB:256, 2 x 8 lanes, pitch 32 <- 32, {}",
                             "ADD UB:0 <- UB:64, UB:256, 1 x 16 lanes, block pitch 32 <- {}, 32"}) {
        EXPECT_EQ(on_vector_core(fmt::format(fmt::runtime(code), 255 * 32)), "passes") << code;
        EXPECT_THAT(on_vector_core(fmt::format(fmt::runtime(code), 256 * 32)), HasSubstr("from 0 to 8160")) << code;
    }
    EXPECT_EQ(on_vector_core("VCOPY UB:0 <- UB:256, 2 x 8 lanes, pitch 8192 <- 32"), "passes");

    for (const std::string types : {"float32 to int16", "int16 to float32"}) {
        const std::string cast = "CAST UB:0 <- UB:256, " + types + ", 1 x 8 lanes";
        EXPECT_EQ(on_vector_core(cast), "passes");
        EXPECT_THAT(verdict("1 x unified", "core0:;" + cast), HasSubstr("only on A2/A3"));
    }
}

TEST(Legality, ResultsMayNotLandOnLanesThatAreStillToBeRead) {
    for (const char* legal :
         {"ADD UB:0 <- UB:0, UB:512, 1 x 128 lanes", "MAX UB:0 <- UB:256, UB:0, 9 x 64 lanes, pitch 0 <- 256, 0",
          "CAST UB:0 <- UB:0, float32 to int16, 4 x 64 lanes", "REDUCE_MAX UB:0 <- UB:0, 4 x 64 lanes"})
        EXPECT_EQ(on_vector_core(legal), "passes") << legal;
    for (const char* illegal :
         {"ADD UB:32 <- UB:0, UB:1024, 1 x 128 lanes", "CAST UB:0 <- UB:0, float16 to float32, 1 x 64 lanes",
          "ADD UB:0 <- UB:1024, UB:0, 2 x 64 lanes, pitch 256 <- 256, 0", "BRCB UB:0 <- UB:0, 1 x 64 lanes",
          "COPY UB:32 <- UB:0, 64 B", "GATHER UB:0 <- UB:3, 1 x 4 B, strides 0 and 1, pitch 0"})
        EXPECT_THAT(on_vector_core(illegal), HasSubstr("overlaps")) << illegal;
    EXPECT_THAT(on_vector_core("ABS UB:0 <- UB:256, 2 x 64 lanes, pitch 0 <- 256"), HasSubstr("must advance"));
    EXPECT_THAT(on_vector_core("COPY w+0 <- UB:0, 2 x 32 B, pitch 31 <- 32"), HasSubstr("pitch must be from 32"));
}

}  // namespace
}  // namespace cubesim
