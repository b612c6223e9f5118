#include "kernels/toolkit/random_tensors.hpp"

#include <cstring>
#include <limits>

#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

std::uint64_t bits_for(DType dtype, float value) {
    if (holds_scale_words(dtype)) return pack_scale(Packer::truncate, value).bits;
    return is_float(dtype) ? float_bits(dtype, value) : static_cast<std::int64_t>(value);
}

}  // namespace

RandomTensors::RandomTensors(const Plan& plan, std::uint64_t seed) : plan_(plan), generator_(seed) {
    Bytes bytes = 0;
    for (const TensorUse& use : plan.uses) bytes += use.bytes() * (use.format == Format::nz ? 2 : 1);  // plain too
    require_host_memory(bytes);
}

Tensor RandomTensors::uniform(const TensorSlot& slot, float lowest, float highest) {
    const TensorUse* use = plan_.use_of(slot);
    if (use == nullptr) return {};
    Tensor tensor = Tensor::allocate(use->shape, use->dtype);
    if (tensor.dtype == DType::int8 || tensor.dtype == DType::int4) {
        const Bytes size = std::ssize(tensor.bytes);
        for (Bytes i = 0; i < size; i += sizeof(std::uint64_t)) {
            const std::uint64_t bytes = generator_();
            std::memcpy(&tensor.bytes[i], &bytes, std::min<Elements>(sizeof(bytes), size - i));
        }
        return tensor;
    }
    const Elements size = tensor.size();
    constexpr int float_digits = std::numeric_limits<float>::digits;
    for (Elements i = 0; i < size; ++i) {
        const float share = static_cast<float>(generator_() >> (64 - float_digits)) / (1 << float_digits);
        store_bits(tensor.dtype, tensor.bytes.data(), i, bits_for(tensor.dtype, lowest + (highest - lowest) * share));
    }
    return tensor;
}

}  // namespace cubesim
