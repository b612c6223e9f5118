// The library's matmul loop with each type of operand and each layout, against plain arithmetic.
#include "kernels/toolkit/matmul/matmul_loop.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/numbers/elements.hpp"
#include "kernels/toolkit/int4.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"
#include "kernels/weight_layout/operators.hpp"
#include "model/check/hazard_check.hpp"

namespace cubesim {
namespace {

struct LoopSetup {
    Soc soc;
    MatmulTensors tensors;
    BlockShape shape;
};

struct WholeProduct : KernelCore<LoopSetup> {
    MatmulLoop loop{core, setup.soc, setup.tensors, setup.shape, {.unit_flag = true}};
    WriteOut write_out{core, setup.soc, setup.tensors, {.block_n = setup.shape.n, .unit_flag = true}};

    Generator<Pass> passes() const {
        Pass pass{{0, setup.tensors.out.rows()}, {0, setup.tensors.out.columns()}, {0, setup.tensors.x1.columns()}};
        co_yield pass;
    }
    auto begin() {
        loop.begin();
        write_out.begin();
        return blocks_of(passes(), setup.shape);
    }
    void run(const OutputBlock& block) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
    }
    void finish() {
        loop.drain();
        loop.finish();
    }
};

/// Whole numbers from -8 to 7, whose sums are exact in every type.
Tensor small_numbers(const Shape& shape, DType dtype, std::mt19937& random) {
    Tensor tensor = Tensor::allocate(shape, dtype);
    for (Elements i = 0; i < tensor.size(); ++i) {
        const int value = static_cast<int>(random() % 16) - 8;
        store_bits(dtype, tensor.bytes.data(), i, is_float(dtype) ? float_bits(dtype, value) : value);
    }
    return tensor;
}

TEST(MatmulLoop, EveryTypeAndLayoutGivesThePlainProduct) {
    std::mt19937 random(3);
    for (int turn = 0; turn < 24; ++turn) {
        const DType dtype = std::array{DType::int4, DType::float16, DType::bfloat16}[turn % 3];
        const bool turns_a = turn / 3 % 2 == 1 && dtype != DType::int4;
        const bool turns_b = turn / 6 % 2 == 1;
        const Format format = turn < 12 ? Format::nd : Format::nz;
        const Elements m = turn < 3 ? 1 : 1 + random() % 70;
        const Elements k = 2 + random() % 200 * 2;
        const Elements n = 2 + random() % 100 * 2;
        const std::array tensors{small_numbers(matrix_shape({}, m, k, turns_a), dtype, random),
                                 small_numbers(matrix_shape({}, k, n, turns_b), dtype, random),
                                 small_numbers({1, n}, sums_dtype(dtype), random),
                                 Tensor::allocate({m, n}, sums_dtype(dtype))};
        Program program;
        const auto place = [&](Role role, bool transposed = false, Format layout = Format::nd) {
            const Tensor& tensor = tensors[program.regions.size()];
            const MatrixShape shape{1, tensor.shape[0], bytes_for(tensor.shape[1], tensor.dtype)};
            program.regions.push_back({"", role, shape, layout});
            return TensorView::global(in_gm(program.regions.size() - 1), tensor.dtype, shape, layout, transposed);
        };
        LoopSetup setup{load_soc("910B3"), {}, {.m = 32, .n = 64, .k = 64, .a = {.deep = 2}}};
        setup.tensors.x1 = place(Role::activation, turns_a);
        setup.tensors.x2 = place(Role::weight, turns_b, format);
        setup.tensors.bias = place(Role::weight);
        setup.tensors.out = place(Role::output);
        program.launches.push_back({"product", 1, {CoreKind::cube}, [&](Count, std::size_t) {
                                        return kernel_stream<WholeProduct>(setup.soc.family, {}, setup, 0, 0);
                                    }});
        ASSERT_THAT(check_program(setup.soc, program), testing::IsEmpty());
        const Tensor stored = in_format(tensors[1], format);
        execute_program(
            {setup.soc, program},
            {tensors[0].bytes.data(), stored.bytes.data(), tensors[2].bytes.data(), tensors[3].bytes.data()}, {});

        const std::vector<float> a = tensors[0].floats();
        const std::vector<float> b = tensors[1].floats();
        const std::vector<float> bias = tensors[2].floats();
        std::vector<float> expected;
        for (Elements i = 0; i < m * n; ++i) {
            float& sum = expected.emplace_back(bias[i % n]);
            for (Elements depth = 0; depth < k; ++depth)
                sum += a[turns_a ? depth * m + i / n : i / n * k + depth] *
                       b[turns_b ? i % n * k + depth : depth * n + i % n];
        }
        ASSERT_EQ(tensors[3].floats(), expected) << "turn " << turn;
    }
}

TEST(Int4, ValuesArePackedFromTheLowHalfOfAByteAndEightToAnInt32) {
    const Tensor values = Tensor::allocate({1, 8}, DType::int8);
    for (int i = 0; i < 8; ++i) store<std::int8_t>(values.bytes.data(), i, i < 7 ? i + 1 : -8);
    const Tensor packed = as_int4(values, "x2");
    EXPECT_EQ(load<std::uint32_t>(packed.bytes.data()), 0x87654321);
    EXPECT_EQ(unpacked(as_int4(Tensor{{1, 1}, DType::int32, packed.bytes}, "x2")).chars(), values.chars());
    values.bytes[3] = std::byte{8};
    EXPECT_THROW(as_int4(values, "x2"), InputError);

    const TensorDescription turned = as_int4(TensorDescription{{4, 10}, DType::int32, Format::nd, {1, 4}, {10, 4}});
    EXPECT_EQ(turned, (TensorDescription{{32, 10}, DType::int4, Format::nd, {1, 32}, {10, 32}}));
    EXPECT_EQ(as_packed_bytes(turned, "x2").strides, (Shape{1, 16}));
}

}  // namespace
}  // namespace cubesim
