// A grouped matmul as the profiler shows it. A device's profile has the shape of the group list, but not its values.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/limits.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

constexpr std::array profiled_grouped_inputs{
    gm::x1,         gm::x2,      gm::bias, gm::x2_scale, gm::offset, gm::antiquant_scale, gm::antiquant_offset,
    gm::group_list, gm::x1_scale};

/// The fields that our own files keep beside the tensors.
constexpr std::array<std::string_view, 4> recorded_grouped_fields{gm::group_sizes.name, gm::group_list_type.name,
                                                                  gm::tuning_config.name, "swiglu_limit"};

/// The weight, the bias and the scale.
constexpr Count grouped_lists = 3;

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
    if (shape.size() != 5 || shape[3] != fractal_rows || shape[4] != fractal_depth(*weight.dtype))
        throw NotModelled("its weight has shape {}, and only one stack of experts is modelled", shape_text(shape));
    return {shape[0], shape[2] * fractal_rows, shape[1] * shape[4]};
}

/// Even sizes that would keep the cube cores busy for so long. An expert with few rows takes a fixed time, so the time
/// counts the experts in use. Only when all are in use does it count rows.
Shape sizes_that_take(double mac_us, const ExpertsPlan& plan) {
    constexpr Cycles mmad_overhead = 56.6;  // a published A3 profile shows 120.6 cycles for an MMAD of 64 fractals
    const GroupedProblem& problem = plan.problem;
    const Cycles total = plan.soc.cycles_in_us(mac_us) * static_cast<double>(plan.tiling.used_cores);
    const auto per_fractal_row =
        static_cast<Cycles>(ceil_div(problem.n, fractal_rows) * ceil_div(problem.k, fractal_depth(problem.x2_dtype)));
    const Cycles per_expert = mmad_overhead * static_cast<double>(ceil_div(problem.n, plan.tiling.base_n) *
                                                                  ceil_div(problem.k, plan.tiling.base_k));
    const auto experts = static_cast<double>(problem.experts);
    const double active = std::round(std::clamp(total / (per_fractal_row + per_expert), 0.0, experts));
    const double fractal_rows_in_all = active < experts ? active : (total - experts * per_expert) / per_fractal_row;
    const Elements rows_per_fractal = problem.has_int4_weight() ? fractal_rows / 2 : fractal_rows;
    const double rows = std::clamp(fractal_rows_in_all * rows_per_fractal, 0.0, static_cast<double>(problem.m));
    Shape sizes = even_sizes(static_cast<Elements>(rows), static_cast<Count>(active));
    sizes.resize(problem.experts);
    return sizes;
}

}  // namespace

LaunchDescription ExpertsPlan::grouped_launch() const {
    LaunchDescription launch{
        .type = std::string(grouped_profiler_type),
        .api = problem.x2_format == Format::nz ? "aclnnGroupedMatmulWeightNz" : "aclnnGroupedMatmulV5",
        .outputs = {as_profiled(use_of(gm::out))}};
    for (const TensorSlot& slot : profiled_grouped_inputs) launch.inputs.push_back(as_profiled(use_of(slot)));
    launch.inputs[1].transposed = problem.transpose_x2;
    if (problem.has_int4_weight()) {
        // A device's row has the plain shape of this NZ weight, and types for the three absent inputs.
        launch.inputs[1].shape = problem.x2_dimensions();
        launch.inputs[4].dtype = DType::float32;
        launch.inputs[5].dtype = launch.inputs[6].dtype = DType::float16;
    }
    if (problem.has_tensor_lists) unstack_profiled(launch, grouped_lists);
    record_fields(launch);
    return launch;
}

void ExpertsPlan::record_fields(LaunchDescription& launch) const {
    const Values values = fields();
    for (const std::string_view name : recorded_grouped_fields) {
        if (values.contains(name)) launch.attributes.emplace(name, to_text(values[name]));
    }
}

void unstack_profiled(LaunchDescription& launch, Count lists) {
    for (Count index = lists; index > 0; --index) {
        ProfiledTensor& first = launch.inputs[index];
        if (first.absent()) continue;
        const Count count = first.shape.front();
        first.shape.erase(first.shape.begin());
        launch.inputs.insert(launch.inputs.begin() + index + 1, count - 1, ProfiledTensor(first));
    }
}

LaunchDescription with_lists_stacked(LaunchDescription launch, Count lists) {
    std::vector<ProfiledTensor>& inputs = launch.inputs;
    if (inputs.size() < 3 || inputs[1].shape.size() % 2 != 0) return launch;
    const auto differs = [&](const ProfiledTensor& other) { return other.shape != inputs[1].shape; };
    const Count count = std::find_if(inputs.begin() + 1, inputs.end(), differs) - inputs.begin() - 1;
    for (Count index = 1; index <= lists && index + count <= std::ssize(inputs); ++index) {
        if (inputs[index].absent()) continue;
        inputs[index].shape.insert(inputs[index].shape.begin(), count);
        inputs.erase(inputs.begin() + index + 1, inputs.begin() + index + count);
    }
    return launch;
}

Values ExpertsOperator::product_from_launch(const LaunchDescription& launch, const ProfiledTensor& x,
                                            const ProfiledTensor& weight) const {
    if (x.dtype != DType::int8 || (weight.dtype != DType::int8 && weight.dtype != DType::int4))
        throw NotModelled("its inputs are not int8, or int8 and int4");
    if (x.shape.size() != 2) throw InputError("its x has shape {}", shape_text(x.shape));
    const Shape stored = stored_weight_shape(weight);
    const Elements k = columns_of(x.shape);
    const bool transposed =
        rows_of(stored) == columns_of(stored) ? weight.transposed.value_or(false) : rows_of(stored) != k;
    if ((transposed ? columns_of(stored) : rows_of(stored)) != k)
        throw InputError("its shapes do not make a matrix product");

    Values values;
    values.set(gm::m, rows_of(x.shape)).set(gm::k, k).set(gm::n, transposed ? rows_of(stored) : columns_of(stored));
    values.set(gm::experts, stored.front());
    if (transposed) values.set(gm::transpose_x2, true);
    if (weight.dtype == DType::int4) values.set(gm::x2_dtype, DType::int4);
    for (const Field& field : fields()) {
        const auto found = launch.attributes.find(std::string(field.name));
        if (found != launch.attributes.end() && std::ranges::count(recorded_grouped_fields, field.name) > 0)
            values.set(field.name, field.parse(found->second));
    }
    return values;
}

Values GroupedMatmul::fields_from_launch(const LaunchDescription& profiled, const Soc& /*soc*/) const {
    const LaunchDescription launch = with_lists_stacked(profiled, grouped_lists);
    const ProfiledTensor& weight = profiled_input(launch, gm::x2);
    if (launch.outputs.size() > 1 || launch.inputs.size() > profiled_grouped_inputs.size())
        throw NotModelled("it has lists of several inputs or outputs");
    Values values = product_from_launch(launch, profiled_input(launch, gm::x1), weight);
    if (launch.outputs.empty() || !launch.outputs.front().dtype) throw InputError("it lacks the output's type");
    if (launch.outputs.front().dtype == DType::int8) throw NotModelled("its output is int8");
    if (launch.inputs.size() < profiled.inputs.size()) values.set(gm::tensor_lists, true);
    values.set_default(gm::transpose_x2, false);
    values.set(gm::out_dtype, launch.outputs.front().dtype);
    // A plain table lists only the two matrices, and then the call is taken to be the one that frameworks make.
    const bool lists_all = launch.inputs.size() > 2;
    if (lists_all) values.set(gm::x2_format, weight.format);
    values.set(gm::per_token, !lists_all || !profiled_input(launch, gm::x1_scale).absent());
    if (weight.dtype == DType::int4 && lists_all) {
        const Shape& scale = profiled_input(launch, gm::x2_scale).shape;
        require_modelled(scale.size() != 3 || scale[1] == 1, "its int4 weight has scales for groups of k");
        require_modelled(!profiled_input(launch, gm::bias).absent() && profiled_input(launch, gm::offset).absent(),
                         "its int4 weight has an offset, or no assist bias");
    }
    if (const ProfiledTensor& bias = profiled_input(launch, gm::bias); !bias.absent())
        values.set(gm::bias_dtype, bias.dtype);
    if (profiled_input(launch, gm::group_list).shape.size() == 2)
        values.set(gm::group_list_type, static_cast<std::int64_t>(ListType::pairs));
    return values;
}

std::string ExpertsOperator::estimate_unrecorded(Values& values, const Soc& soc, std::optional<double> mac_us) const {
    if (values.find(gm::group_sizes)) return "";
    const std::string unknown = fmt::format("{}'s group sizes are not recorded", profiler_types().front());
    if (!mac_us) return unknown + ", so its experts are taken to share all rows evenly";
    const SharedPlan even = plan(Platform{soc}, call_from_fields(values), {});
    values.set(gm::group_sizes, sizes_that_take(*mac_us, dynamic_cast<const ExpertsPlan&>(*even)));
    return unknown + ", so they are estimated from its mean MAC time";
}

}  // namespace cubesim
