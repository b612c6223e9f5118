#include <cstring>

#include "kernels/toolkit/untimed.hpp"
#include "kernels/weight_layout/operators.hpp"
#include "model/chip/capabilities.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_permuted_axes = 8;
constexpr std::string_view permute_rule = "rule P5";

/// Elements are only moved, so any type of the same size stands for theirs.
DType dtype_of_size(const Soc& soc, const TensorDescription& tensor) {
    require_valid(tensor.dtype != DType::bfloat16 || capabilities_of(soc).has_bfloat16, permute_rule,
                  "self cannot be bfloat16 on this chip");
    for (const DType dtype : {DType::int8, DType::float16, DType::int32, DType::int64}) {
        if (size_of(dtype) == tensor.element_bytes()) return tensor.dtype.value_or(dtype);
    }
    throw NotModelled("not modelled: permuting {}; only elements of 1 to 8 bytes are", tensor.dtype_name());
}

Shape permuted_axes(const Shape& dims, Count rank) {
    require_valid(rank <= Count{max_permuted_axes} && std::ssize(dims) == rank, permute_rule,
                  "self may have up to {} dimensions, and dims must name each once", max_permuted_axes);
    Shape axes;
    for (const Elements dim : dims) {
        const Elements axis = dim < 0 ? dim + rank : dim;
        require_valid(axis >= 0 && axis < rank && std::ranges::count(axes, axis) == 0, permute_rule,
                      "dims {} is not a permutation of the axes of self", shape_text(dims));
        axes.push_back(axis);
    }
    return axes;
}

class Permute final : public UntimedOperator {
public:
    Permute() : UntimedOperator({"permute", {permute::self, permute::out}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& /*overrides*/) const override {
        const TensorDescription& self = call.required(permute::self, permute_rule);
        const TensorDescription& out = call.required(permute::out, permute_rule);
        require_countable(self);
        require_valid(self.dtype_name() == out.dtype_name(), permute_rule,
                      "self is {} and out {}, but they must be alike", self.dtype_name(), out.dtype_name());
        const DType dtype = dtype_of_size(platform.soc, self);
        const Shape axes = permuted_axes(call.attributes.at(permute::dims), std::ssize(self.shape));
        Shape shape;
        for (const Elements axis : axes) shape.push_back(self.shape[axis]);
        require_valid(out.shape == shape, permute_rule, "out has shape {}, but must be {}", shape_text(out.shape),
                      shape_text(shape));
        if (self.elements() == 0) return nothing_to_do(platform);

        // Reading the view's axes in their new order is the permutation, which leaves a copy to make.
        const TensorUse source{permute::self, shape, dtype, Format::nd, axes};
        return std::make_shared<UntimedPlan>(*this, platform, std::vector{source, {permute::out, shape, dtype}},
                                             [bytes = source.bytes()](const Tensors& tensors) {
                                                 std::memmove(tensors[permute::out].bytes.data(),
                                                              tensors[permute::self].bytes.data(), bytes);
                                             });
    }
};

}  // namespace

const Operator& permute_operator() { return instance_of<Permute>(); }

}  // namespace cubesim
