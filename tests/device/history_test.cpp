#include "device/history.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>

#include "kernels/operator.hpp"

namespace cubesim::device {
namespace {

/// A call with tensors of its own, on a chip whose L2 holds 1 MiB.
struct Layer {
    Layer(std::string_view name, Elements m, Elements k, Elements n = 0) {
        const Operator& op = operator_named(name);
        Values values;
        values.set("m", m);
        values.set("k", k);
        if (n > 0) values.set("n", n);
        Platform platform{builtin_soc("910B3")};
        platform.soc.l2_bytes = mib;
        plan = op.plan(platform, op.call_from_fields(values), {});
        tensors = plan->random_inputs(1);
        for (const auto& [slot, output] : plan->allocate_outputs()) tensors.set(slot, output);
    }

    Warmth launch(History& history) const { return history.add_launch(*plan, Footprint(*plan), tensors); }

    SharedPlan plan;
    Tensors tensors;
};

Layer quarter_of_l2() { return {"quant_matmul", 1, 512, 512}; }

TEST(History, AWeightIsWarmUntilOthersHaveFilledL2) {
    for (const Count count : {1, 3, 4}) {
        std::vector<Layer> layers;
        std::generate_n(std::back_inserter(layers), count, quarter_of_l2);
        History history;
        for (const Layer& layer : layers) EXPECT_FALSE(layer.launch(history).weights);
        for (const Layer& layer : layers) EXPECT_EQ(layer.launch(history).weights, count < 4) << count;
    }
}

TEST(History, ActivationsAndResultsPushWeightsOutToo) {
    const Layer layer = quarter_of_l2();
    History history;
    layer.launch(history);
    Layer("dynamic_quant", 64, 1024).launch(history);
    EXPECT_TRUE(layer.launch(history).weights);
    Layer("dynamic_quant", 300, 1024).launch(history);
    EXPECT_FALSE(layer.launch(history).weights);
}

TEST(History, AnotherWeightInTheSamePlaceIsCold) {
    const Layer layer = quarter_of_l2();
    const std::span<std::byte> weight = layer.tensors["x2"].bytes;
    History history;
    layer.launch(history);
    std::ranges::reverse(weight);
    EXPECT_FALSE(layer.launch(history).weights);
    history.forget(weight.subspan(1));
    EXPECT_TRUE(layer.launch(history).weights);
    history.forget(weight);
    EXPECT_FALSE(layer.launch(history).weights);
}

TEST(History, CodeIsWarmStraightAfterTheSameSmallKernel) {
    const Layer quantizer("dynamic_quant", 2, 1024);
    const Layer matmul = quarter_of_l2();
    History history;
    EXPECT_FALSE(quantizer.launch(history).code);
    EXPECT_TRUE(Layer("dynamic_quant", 3, 2048).launch(history).code);
    EXPECT_FALSE(Layer("dynamic_quant", 3, 2049).launch(history).code);
    matmul.launch(history);
    EXPECT_FALSE(matmul.launch(history).code);
    EXPECT_FALSE(quantizer.launch(history).code);
}

TEST(History, RemembersOnlySoManyTensors) {
    const Layer layer("quant_matmul", 1, 32, 32);
    Layer small("dynamic_quant", 1, 8);
    const Footprint footprint(*small.plan);
    std::vector<std::byte> memory(16 * History::max_tensors);
    History history;
    layer.launch(history);
    for (std::size_t place = 0; place < memory.size(); place += 16) {
        small.tensors.set("x", Tensor{.bytes = std::span(memory).subspan(place, 16)});
        history.add_launch(*small.plan, footprint, small.tensors);
    }
    EXPECT_FALSE(layer.launch(history).weights);
}

}  // namespace
}  // namespace cubesim::device
