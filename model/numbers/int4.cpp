#include "model/numbers/int4.hpp"

namespace cubesim {

void pack_int4(std::span<const std::byte> values, std::span<std::byte> packed) {
    for (std::size_t i = 0; i < packed.size(); ++i)
        packed[i] = (values[2 * i] & std::byte{0x0F}) | values[2 * i + 1] << 4;
}

void unpack_int4(std::span<const std::byte> packed, std::span<std::byte> values) {
    const auto extended = [](std::byte nibble) { return static_cast<std::byte>((static_cast<int>(nibble) ^ 8) - 8); };
    for (std::size_t i = 0; i < packed.size(); ++i) {
        values[2 * i] = extended(packed[i] & std::byte{0x0F});
        values[2 * i + 1] = extended(packed[i] >> 4);
    }
}

}  // namespace cubesim
