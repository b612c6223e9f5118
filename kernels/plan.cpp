#include "kernels/plan.hpp"

#include <algorithm>

#include "base/host/byte_buffer.hpp"
#include "kernels/toolkit/random_tensors.hpp"
#include "kernels/weight_layout/operators.hpp"

namespace cubesim {

Bytes TensorUse::bytes() const { return bytes_for(element_count(storage_shape()), dtype); }

Bytes TensorUse::used_bytes() const {
    return used_rows && bytes() > 0 ? bytes() / shape.front() * *used_rows : bytes();
}

Shape TensorUse::storage_shape() const { return format == Format::nz ? nz_storage_shape(shape, dtype) : shape; }

LaunchDescription Plan::launch_description() const {
    const Program instructions = program();
    LaunchDescription launch{instructions.launches.at(instructions.main_launch).name};
    for (const TensorUse& use : uses) {
        std::vector<ProfiledTensor>& side = use.slot.is_output() ? launch.outputs : launch.inputs;
        side.push_back({use.storage_shape(), use.dtype, use.format});
    }
    return launch;
}

void Plan::compute(const Tensors& tensors, const ValueOptions& options) const {
    repeated_.run(
        soc, [this] { return program(); }, [&](const CheckedProgram& checked) { execute(checked, tensors, options); });
}

void Plan::execute(const CheckedProgram& program, const Tensors& tensors, const ValueOptions& options) const {
    std::vector<std::byte*> regions(program.regions().size());
    std::vector<std::size_t> plain;
    std::vector<ByteBuffer> copies;
    ListedInputs lists;
    for (const TensorUse& use : uses) {
        const auto region = std::ranges::find(program.regions(), use.slot.api_name, &Region::name);
        if (region == program.regions().end()) continue;
        const std::size_t index = region - program.regions().begin();
        const Tensor& tensor = tensors[use.slot];
        // Bytes that do not have the shape of a matrix are taken as the device holds them.
        const bool is_plain = region->is_input() && region->format != tensor.format && tensor.format == Format::nd &&
                              tensor.shape.size() >= 2;
        const Bytes needed = is_plain ? region->shape.bytes(Format::nd) : use.bytes();
        if (tensor.total_bytes() < needed)
            throw InputError("{} has {} bytes, but the call needs {}", use.slot.name, tensor.total_bytes(), needed);
        regions[index] = tensor.bytes.data();
        if (use.is_overwritten && !options.overwrites_inputs) {
            regions[index] = copies.emplace_back(use.bytes()).data();
            std::ranges::copy(tensor.bytes.first(use.used_bytes()), regions[index]);
        }
        if (is_plain) plain.push_back(index);
        if (!tensor.members.empty()) lists[index] = tensor.members;
    }
    execute_program(program, std::move(regions), options, plain, lists);
}

void Plan::convert_inputs_to_nz(Tensors& inputs) const {
    for (const TensorUse& use : uses) {
        if (!use.slot.is_output()) inputs.set(use.slot, in_format(inputs[use.slot], use.format));
    }
}

Tensors Plan::random_inputs(std::uint64_t seed) const {
    RandomTensors random(*this, seed);
    Tensors inputs;
    for (const TensorUse& use : uses) {
        if (!use.slot.is_output()) inputs.set(use.slot, random.uniform(use.slot, -1, 1));
    }
    return inputs;
}

const TensorUse* Plan::use_of(std::string_view slot) const {
    const auto use = std::ranges::find(uses, slot, [](const TensorUse& each) { return each.slot.name; });
    return use == uses.end() ? nullptr : &*use;
}

Tensors Plan::allocate_outputs() const {
    Tensors outputs;
    for (const TensorUse& use : uses) {
        if (!use.slot.is_output()) continue;
        Tensor output = Tensor::allocate({use.bytes()}, DType::int8);
        std::ranges::fill(output.bytes.subspan(use.used_bytes()), std::byte{});
        outputs.set(use.slot, {use.shape, use.dtype, output.bytes, std::move(output.owner), use.format});
    }
    return outputs;
}

}  // namespace cubesim
