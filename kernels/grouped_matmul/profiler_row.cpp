// A grouped matmul as the profiler shows it. A device's profile has the shape of the group list, but not its values.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/grouped_matmul/grouped_plan.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

constexpr std::array profiled_grouped_inputs{
    gm::x1,         gm::x2,      gm::bias, gm::x2_scale, gm::offset, gm::antiquant_scale, gm::antiquant_offset,
    gm::group_list, gm::x1_scale};

/// The fields that our own files keep beside the tensors.
constexpr std::array<Field, 3> recorded_grouped_fields{gm::group_sizes, gm::group_list_type, gm::tuning_config};

const ProfiledTensor& profiled_input(const LaunchDescription& launch, const TensorSlot& slot) {
    static const ProfiledTensor left_out;
    const std::size_t index =
        std::ranges::find(profiled_grouped_inputs, slot.name, &TensorSlot::name) - profiled_grouped_inputs.begin();
    return index < launch.inputs.size() ? launch.inputs[index] : left_out;
}

/// (experts, rows, columns), from those or from the blocked shape, which has no padding here.
Shape stored_weight_shape(const ProfiledTensor& weight) {
    const Shape& shape = weight.shape;
    if (shape.size() == 3) return shape;
    if (shape.size() != 5 || shape[3] != fractal_rows || shape[4] != data_block_bytes)
        throw NotModelled("its weight has shape {}, and only one stack of experts is modelled", shape_text(shape));
    return {shape[0], shape[2] * fractal_rows, shape[1] * data_block_bytes};
}

/// Even sizes that would keep the cube cores busy for so long. An expert with few rows takes a fixed time, so the time
/// counts the experts in use. Only when all are in use does it count rows.
Shape sizes_that_take(double mac_us, const GroupedPlan& plan) {
    constexpr Cycles mmad_overhead = 56.6;  // a published A3 profile shows 120.6 cycles for an MMAD of 64 fractals
    const GroupedProblem& problem = plan.problem;
    const Cycles total = plan.soc.cycles_in_us(mac_us) * static_cast<double>(plan.tiling.used_cores);
    const auto per_fractal_row =
        static_cast<Cycles>(ceil_div(problem.n, fractal_rows) * ceil_div(problem.k, int8_depth));
    const Cycles per_expert = mmad_overhead * static_cast<double>(ceil_div(problem.n, plan.tiling.base_n) *
                                                                  ceil_div(problem.k, plan.tiling.base_k));
    const auto experts = static_cast<double>(problem.experts);
    const double active = std::round(std::clamp(total / (per_fractal_row + per_expert), 0.0, experts));
    const double fractal_rows_in_all = active < experts ? active : (total - experts * per_expert) / per_fractal_row;
    const double rows = std::clamp(fractal_rows_in_all * fractal_rows, 0.0, static_cast<double>(problem.m));
    Shape sizes = even_sizes(static_cast<Elements>(rows), static_cast<Count>(active));
    sizes.resize(problem.experts);
    return sizes;
}

}  // namespace

LaunchDescription GroupedPlan::launch_description() const {
    LaunchDescription launch{
        .type = std::string(grouped_profiler_type),
        .api = problem.x2_format == Format::nz ? "aclnnGroupedMatmulWeightNz" : "aclnnGroupedMatmulV5",
        .outputs = {as_profiled(use_of(gm::out))}};
    for (const TensorSlot& slot : profiled_grouped_inputs) launch.inputs.push_back(as_profiled(use_of(slot)));
    launch.inputs[1].transposed = problem.transpose_x2;
    const Values values = fields();
    for (const Field& field : recorded_grouped_fields) {
        if (values.contains(field.name)) launch.attributes.emplace(field.name, to_text(values[field.name]));
    }
    return launch;
}

Values GroupedMatmul::fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const {
    const ProfiledTensor& x = profiled_input(launch, gm::x1);
    const ProfiledTensor& weight = profiled_input(launch, gm::x2);
    if (x.dtype != DType::int8 || weight.dtype != DType::int8) throw NotModelled("its inputs are not int8");
    if (launch.outputs.size() > 1 || launch.inputs.size() > profiled_grouped_inputs.size())
        throw NotModelled("it has lists of several tensors");
    if (x.shape.size() != 2) throw InputError("its x has shape {}", shape_text(x.shape));
    if (launch.outputs.empty() || !launch.outputs.front().dtype) throw InputError("it lacks the output's type");
    if (launch.outputs.front().dtype == DType::int8) throw NotModelled("its output is int8");
    const Shape stored = stored_weight_shape(weight);
    const Elements k = columns_of(x.shape);
    const bool transposed =
        rows_of(stored) == columns_of(stored) ? weight.transposed.value_or(false) : rows_of(stored) != k;
    if ((transposed ? columns_of(stored) : rows_of(stored)) != k)
        throw InputError("its shapes do not make a matrix product");

    Values values;
    values.set(gm::m, rows_of(x.shape)).set(gm::k, k).set(gm::n, transposed ? rows_of(stored) : columns_of(stored));
    values.set(gm::experts, stored.front()).set(gm::transpose_x2, transposed);
    values.set(gm::out_dtype, launch.outputs.front().dtype);
    // A plain table lists only the two matrices, and then the call is taken to be the one that frameworks make.
    const bool lists_all = launch.inputs.size() > 2;
    if (lists_all) values.set(gm::x2_format, weight.format);
    values.set(gm::per_token, !lists_all || !profiled_input(launch, gm::x1_scale).absent());
    if (const ProfiledTensor& bias = profiled_input(launch, gm::bias); !bias.absent())
        values.set(gm::bias_dtype, bias.dtype);
    if (profiled_input(launch, gm::group_list).shape.size() == 2)
        values.set(gm::group_list_type, static_cast<std::int64_t>(ListType::pairs));
    for (const Field& field : recorded_grouped_fields) {
        if (const auto found = launch.attributes.find(std::string(field.name)); found != launch.attributes.end())
            values.set(field.name, field.parse(found->second));
    }
    return values;
}

std::string GroupedMatmul::estimate_unrecorded(Values& values, const Soc& soc, std::optional<double> mac_us) const {
    if (values.find(gm::group_sizes)) return "";
    if (!mac_us)
        return "GroupedMatmul's group sizes are not recorded, so its experts are taken to share all rows evenly";
    values.set(gm::group_sizes, sizes_that_take(*mac_us, GroupedPlan(Platform{soc}, call_from_fields(values))));
    return "GroupedMatmul's group sizes are not recorded, so they are estimated from its mean MAC time";
}

}  // namespace cubesim
