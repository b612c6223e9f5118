#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

#include <algorithm>

#include "kernels/limits.hpp"

#include "kernels/toolkit/kernel_stream.hpp"

namespace cubesim::quantizer {
namespace {

/// Below this, handing cores to other host threads takes longer than running them.
constexpr Elements min_shared_elements = 256 * kib;

Region region_of(const TensorUse& use, bool is_activation) {
    Activations tensor{use.shape, use.dtype};
    if (use.used_rows) tensor.shape.front() = *use.used_rows;
    const Role input_role = is_activation ? Role::activation : Role::weight;
    return {.name = std::string(use.slot.api_name),
            .role = use.slot.is_output() ? Role::output : input_role,
            .shape = {1, tensor.rows(), bytes_for(tensor.columns(), use.dtype)},
            .dtype = use.dtype,
            .dimensions = tensor.shape};
}

}  // namespace

QuantizerPlan::QuantizerPlan(const Operator& op, Soc chip, std::vector<TensorUse> tensor_uses)
    : Plan(op.name(), std::move(chip)) {
    uses = std::move(tensor_uses);
    const Activations input{uses.front().shape, uses.front().dtype};
    require_within_limits({static_cast<double>(input.rows()), input.columns()});
    Bytes bytes = 0;
    for (const TensorUse& use : uses) bytes += use.bytes();
    require_fits_memory(bytes, soc);
    if (cores_with_vector_unit(soc) == 0) throw InputError("{} has no vector cores to run {}", soc.name, op.name());
}

void QuantizerPlan::launch_on(Grid grid, const TileChoices& choices) {
    is_retiled_ = choices.differ_from_vendors();
    grid_ = std::move(grid);
    if (const BufferUse ub = ub_use(); ub.used > ub.capacity) {
        throw InputError("the kernel of {} needs {} bytes of UB, but {} has {}", operator_name, ub.used, soc.name,
                         ub.capacity);
    }
}

TensorView QuantizerPlan::view_of(const TensorSlot& slot) const {
    const TensorUse* use = use_of(slot);
    if (use == nullptr) return {};
    return TensorView::at(in_gm(use - uses.data()), {use->dtype, element_count(use->shape)});
}

BufferUse QuantizerPlan::ub_use() const { return {"UB", grid_.kernel(0)->used(Space::ub), soc.ub_bytes}; }

Summary QuantizerPlan::completed(Summary summary) const {
    summary.cores = grid_.cores;
    summary.buffers = {ub_use()};
    summary.vendors = summary.vendors && !is_retiled_;
    return summary;
}

Program QuantizerPlan::program() const {
    Program program;
    for (const TensorUse& use : uses)
        program.regions.push_back(region_of(use, std::ranges::count(grid_.activations, use.slot.name) > 0));
    if (is_empty()) return program;
    const ScalarWork start_up{static_cast<Count>(soc.quantizer_start_instructions * grid_.start_factor),
                              ScalarWork::Kind::start_up};
    program.launches.push_back({.name = std::string(grid_.profiler_type),
                                .groups = grid_.cores,
                                .members = {core_with_vector_unit(soc)},
                                .stream = [kernel = grid_.kernel, start_up](Count core, std::size_t /*member*/) {
                                    return kernel_stream(kernel(core), start_up);
                                }});
    return program;
}

LaunchDescription QuantizerPlan::launch_description() const {
    LaunchDescription launch = Plan::launch_description();
    launch.api = grid_.api;
    return launch;
}

void QuantizerPlan::compute(const Tensors& tensors, const ValueOptions& options) const {
    if (is_empty()) {
        // Rows without columns still have scales, which a device leaves as it found them.
        for (const TensorUse& use : uses) {
            if (use.slot.is_output()) std::ranges::fill(tensors[use.slot].bytes, std::byte{0});
        }
        return;
    }
    ValueOptions chosen = options;
    if (element_count(uses.front().shape) < min_shared_elements) chosen.threads = 1;
    Plan::compute(tensors, chosen);
}

}  // namespace cubesim::quantizer
