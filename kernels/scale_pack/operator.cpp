#include "kernels/scale_pack/operator.hpp"

#include "kernels/toolkit/untimed.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

constexpr std::string_view packing_rule = "rule P4";

void require_float_vector(const TensorDescription& tensor, std::string_view name) {
    const Shape& shape = tensor.shape;
    require_countable(tensor);
    require_valid(tensor.dtype == DType::float32, packing_rule, "{} is {}: cast it to float32", name,
                  tensor.dtype_name());
    require_valid(tensor.format == Format::nd, packing_rule, "{} is NZ, but must be ND", name);
    require_valid((shape.size() == 1 || (shape.size() == 2 && shape.front() == 1)) && shape.back() > 0, packing_rule,
                  "{} has shape {}, but must be (n) or (1, n)", name, shape_text(shape));
}

/// Words past the last scale are zero.
void write_words(Packer packer, const Tensor& scale, const Tensor& offset, const Tensor& out) {
    std::vector<std::uint64_t> words = pack_scales(packer, scale.floats(), offset.floats());
    words.resize(out.size());
    std::ranges::copy(std::as_bytes(std::span(words)), out.bytes.begin());
}

/// torch_npu gives the words the shape of the longer of the two.
Shape shape_of_words(const Tensor& scale, const Tensor& offset) {
    const Shape& longer = offset.size() > scale.size() ? offset.shape : scale.shape;
    return longer.empty() ? Shape{1} : longer;
}

class ScalePack final : public UntimedOperator {
public:
    ScalePack() : UntimedOperator({"scale_pack", {scale_pack::scale, scale_pack::offset, scale_pack::out}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& /*overrides*/) const override {
        const TensorDescription& scale = call.required(scale_pack::scale, packing_rule);
        const TensorDescription& out = call.required(scale_pack::out, packing_rule);
        require_float_vector(scale, "scale");
        require_countable(out);
        std::vector<TensorUse> uses{{scale_pack::scale, scale.shape, DType::float32}};
        Elements words = scale.elements();
        if (const auto& offset = call.tensors[scale_pack::offset];
            offset && std::ranges::count(offset->shape, 0) == 0) {
            require_float_vector(*offset, "offset");
            require_valid(words == offset->elements() || words == 1 || offset->elements() == 1, packing_rule,
                          "scale has {} elements and offset {}: give equally many, or one of either", words,
                          offset->elements());
            words = std::max(words, offset->elements());
            uses.push_back({scale_pack::offset, offset->shape, DType::float32});
        }
        require_valid(out.dtype && holds_scale_words(*out.dtype) && out.format == Format::nd, packing_rule,
                      "out must be ND, and uint64 or int64");
        require_valid(out.elements() >= words, packing_rule, "out has shape {}, but needs room for {} words",
                      shape_text(out.shape), words);
        uses.push_back({scale_pack::out, out.shape, *out.dtype});
        const std::int64_t round_mode = call.attributes.find(scale_pack::round_mode).value_or(0);
        require_valid(round_mode == 0 || round_mode == 1, packing_rule,
                      "roundMode must be 0 (truncate) or 1 (nearest), not {}", round_mode);
        return std::make_shared<UntimedPlan>(*this, platform, std::move(uses), [round_mode](const Tensors& tensors) {
            write_words(round_mode == 0 ? Packer::truncate : Packer::nearest, tensors[scale_pack::scale],
                        tensors[scale_pack::offset], tensors[scale_pack::out]);
        });
    }

    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        const Tensor& scale = inputs[scale_pack::scale];
        const Tensor& offset = inputs[scale_pack::offset];
        require_valid(scale.shape.size() != 2 || offset.shape.size() != 2 || scale.shape == offset.shape, packing_rule,
                      "scale has shape {} and offset {}: torch_npu needs two matrices to be alike",
                      shape_text(scale.shape), shape_text(offset.shape));
        return {{{scale_pack::scale, description_of(scale)},
                 {scale_pack::offset, description_of(offset)},
                 {scale_pack::out, TensorDescription{shape_of_words(scale, offset), DType::int64}}},
                arguments};
    }
};

}  // namespace

const Operator& scale_pack_operator() { return instance_of<ScalePack>(); }

Tensor packed_scale_words(const Tensor& scale, const Tensor& offset) {
    require_valid(!offset || offset.dtype == DType::float32, "rule R6", "x2Offset is {}: cast it to float32",
                  name_of(offset.dtype));
    Tensor words = Tensor::allocate(offset.size() > scale.size() ? Shape{offset.size()} : scale.shape, DType::uint64);
    write_words(Packer::truncate, scale, offset, words);
    return words;
}

}  // namespace cubesim
