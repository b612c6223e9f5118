#include "kernels/operator.hpp"

#include "base/files/tensor_file.hpp"

namespace cubesim {

Tensor RawTensor::as(DType dtype, const std::vector<Shape>& shapes) const {
    return interpret_raw(file, bytes, dtype, shapes);
}

void Operator::add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const {
    const Call call = call_from_fields(values);
    for (const auto& [slot, tensor] : raw) {
        const std::optional<TensorDescription>& wanted = call.tensors[slot];
        if (!wanted) throw InputError("{}: the options describe a call without {}", tensor.file, slot);
        inputs.set(slot, tensor.as(*wanted->dtype, {wanted->shape}));
    }
}

Values Operator::fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const {
    throw InputError("{} cannot read a launch of {}", name(), launch.type);
}

}  // namespace cubesim
