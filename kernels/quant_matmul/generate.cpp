#include "kernels/quant_matmul/generate.hpp"

#include <memory>

#include "kernels/quant_matmul/schedule/streams.hpp"
#include "kernels/weight_layout/relayout.hpp"

namespace cubesim {
namespace {

Address address_of(Argument argument) { return in_gm(static_cast<std::size_t>(argument)); }

Address add_region(Program& program, const Region& region) {
    program.regions.push_back(region);
    return in_gm(program.regions.size() - 1);
}

/// Where the kernel finds an input, after a conversion if it needs one. Folding a batch moves nothing.
Address converted_input(Program& program, const Soc& soc, Argument argument, const Region& wanted, bool transpose) {
    const Address given = address_of(argument);
    if (!transpose && program.regions[given.region].format == wanted.format) return given;
    if (!transpose) program.regions[given.region].shape = wanted.shape;
    const Address staged = add_region(program, wanted);
    program.launches.push_back(relayout_launch(soc, program.regions, given.region, staged.region, transpose));
    return staged;
}

MatmulTensors matmul_tensors(const Problem& launched, const Address& x1, const Address& x2, const TensorView& out) {
    const auto vector = [](Argument argument, DType dtype, Elements size) {
        return TensorView::at(address_of(argument), {dtype, size});
    };
    MatmulTensors tensors{
        .x1 = TensorView::global(x1, launched.operands, launched.x1_shape(), launched.x1_format, launched.transpose_x1),
        .x2 = TensorView::global(x2, launched.operands, launched.x2_shape(), launched.x2_format, launched.transpose_x2),
        .out = out,
        .scale = vector(Argument::x2_scale, launched.x2_scale_dtype, launched.per_channel ? launched.n : 1),
        .per_channel = launched.per_channel,
        // The mixed kernels have the library check strides, and it takes the longest legal one for too long.
        .max_pitch = longest_nd2nz_pitch - (launched.needs_vector_epilogue() ? 1 : 0)};
    if (launched.per_token) tensors.token_scale = vector(Argument::x1_scale, DType::float32, launched.m);
    if (launched.bias_dtype) tensors.bias = vector(Argument::bias, *launched.bias_dtype, launched.n);
    return tensors;
}

Launch matmul_launch(KernelSetup setup) {
    const Variant& variant = setup.tiling.variant();
    Launch launch{"QuantBatchMatmulV3", setup.tiling.used_cores,
                  std::vector(1 + variant.vector_cores, CoreKind::vector)};
    launch.members.front() = core_with_cube(setup.soc);
    launch.stream = [shared = std::make_shared<const KernelSetup>(std::move(setup))](Count core, Count member) {
        return matmul_stream(*shared, core, member);
    };
    return launch;
}

}  // namespace

Program generate_program(const Soc& soc, const Problem& problem, const Tiling& tiling, bool k_stagger) {
    const Problem launched = as_launched(problem, soc);
    Program program{{
        {"x1", Role::activation, problem.x1_shape(), problem.x1_format},
        {"x2", Role::weight, problem.x2_shape(), problem.x2_format},
        {"x2Scale", Role::weight, {1, 1, problem.x2_scale_bytes()}},
        {"x1Scale", Role::activation, {1, 1, problem.x1_scale_bytes()}},
        {"bias", Role::weight, {1, 1, problem.bias_bytes()}},
        {"out", Role::output, launched.out_shape()},
    }};
    const Address x1 =
        converted_input(program, soc, Argument::x1, {"x1'", Role::staged, launched.x1_shape(), launched.x1_format},
                        launched.transpose_x1 != problem.transpose_x1);
    const Address x2 =
        converted_input(program, soc, Argument::x2, {"x2'", Role::staged, launched.x2_shape(), launched.x2_format},
                        launched.transpose_x2 != problem.transpose_x2);
    const bool writes_nz = tiling.walks(Walk::bands);
    const Address out = writes_nz ? add_region(program, {"out'", Role::staged, launched.out_shape(), Format::nz})
                                  : address_of(Argument::out);
    const Address workspace =
        add_region(program, {"workspace", Role::workspace, {1, 1, hand_off_bytes(launched, tiling)}});

    const TensorView written =
        TensorView::global(out, launched.out_dtype, launched.out_shape(), program.regions[out.region].format);
    program.main_launch = program.launches.size();
    program.launches.push_back(
        matmul_launch({soc, launched, tiling, k_stagger, matmul_tensors(launched, x1, x2, written), workspace}));
    if (writes_nz) {
        program.launches.push_back(
            relayout_launch(soc, program.regions, out.region, address_of(Argument::out).region, false));
    }
    return program;
}

}  // namespace cubesim
