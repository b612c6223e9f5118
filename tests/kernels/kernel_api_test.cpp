// The kernel API's own choices: where a view's elements lie, and which instructions an operation becomes.
#include <gtest/gtest.h>

#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "kernels/toolkit/api/queue.hpp"

namespace cubesim {
namespace {

using Mnemonics = std::vector<std::string_view>;

Mnemonics take_mnemonics(AiCore& core) {
    Mnemonics mnemonics;
    for (const Instruction& instruction : std::exchange(core.batch(), {}))
        mnemonics.push_back(mnemonic_of(instruction));
    return mnemonics;
}

TEST(KernelApi, ASliceOfASliceStartsWhereTheLayoutPutsItsElement) {
    const MatrixShape shape{2, 40, 200};
    for (const Format format : {Format::nd, Format::nz}) {
        const TensorView second = TensorView::global(in_gm(0), DType::float16, shape, format).matrix(1);
        for (Elements row = 3; row < 40; row += 7) {
            for (Elements column = 5; column < 100; column += 9) {
                const Bytes expected = shape.matrix_bytes(format) +
                                       (format == Format::nz ? nz_offset(48, row, 2 * column) : row * 200 + 2 * column);
                const TensorView part = second.slice({3, 37}, {5, 95});
                EXPECT_EQ(part.row(row - 3).element(column - 5).start().offset, expected);
                EXPECT_EQ(part.transpose().row(column - 5).element(row - 3).start().offset, expected);
            }
        }
    }
}

TEST(KernelApi, AVectorOperationCoversItsMatrixInTheFormThatIsAsked) {
    AiCore core(Family::atlas_a2);
    const TensorView dense = core.ub(DType::float32, {5, 136});
    const TensorView gaps = dense.columns({0, 130});
    const auto instructions = [&](const TensorView& view, By by) {
        core.mul(view, view, view, by);
        Elements lanes = 0;
        for (const Instruction& each : core.batch())
            lanes += std::get<VectorOp>(each).lanes * std::get<VectorOp>(each).repeats;
        EXPECT_EQ(lanes, view.rows() * view.columns());
        return take_mnemonics(core).size();
    };
    EXPECT_EQ(instructions(dense, By::rows), 1U);
    EXPECT_EQ(instructions(dense, By::repeats), 3U);
    EXPECT_EQ(instructions(gaps, By::rows), 5U);
    EXPECT_EQ(instructions(gaps, By::fewest), 3U);
    EXPECT_EQ(instructions(gaps.rows({0, 2}), By::fewest), 2U);
}

TEST(KernelApi, ACopyIntoL1TakesWhatTheChipHas) {
    const TensorType type{DType::int8, {20, 64}};
    for (const auto& [family, expected] :
         {std::pair{Family::atlas_a2, Mnemonics{"ND2NZ"}}, {Family::atlas_310p, Mnemonics{"COPY", "COPY"}}}) {
        AiCore core(family);
        core.copy(core.buffer(Space::l1, type), TensorView::at(in_gm(0), type));
        EXPECT_EQ(take_mnemonics(core), expected);
    }
}

TEST(KernelApi, AQueueWaitsOnlyForABufferThatWasFreedAndUsesItsSpareOnes) {
    AiCore core(Family::atlas_a2);
    Queue queue(core, position::vecin, {"ready", "free"}, {DType::float32, 10}, {.stages = 1, .spare = 1});
    EXPECT_EQ(queue.alloc().start().offset, 0);
    EXPECT_EQ(take_mnemonics(core), Mnemonics{});
    EXPECT_THROW(queue.alloc(), ProgramError);
    queue.publish();
    queue.free();
    EXPECT_EQ(queue.alloc().start().offset, 64);
    EXPECT_EQ(take_mnemonics(core), (Mnemonics{"SET", "WAIT", "SET", "WAIT"}));
    EXPECT_EQ(core.used(Space::ub), 128);
}

}  // namespace
}  // namespace cubesim
