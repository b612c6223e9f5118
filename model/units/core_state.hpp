// What one core holds: its buffers at their true sizes, its scalar registers, and a view of global memory.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "base/host/byte_buffer.hpp"
#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/chip/capabilities.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// What all cores of a run share.
struct ChipState {
    const Soc& soc;
    std::vector<std::byte*> regions;
    OverflowMode overflow = OverflowMode::inf_nan;
    HostIsa host_isa = best_host_isa();
    std::mutex atomic_adds;
    std::atomic<bool> cube_met_nan = false;  ///< the vendor warns that such an operand may fault an MMAD
};

/// A sum saturates once, when it leaves L0C, so one that has left the range of int32 must remember by how much.
struct SumOverflow {
    std::vector<std::int64_t> bound;   ///< for each fractal of L0C, a limit on the magnitude of its exact sums
    std::vector<std::int64_t> excess;  ///< for each sum, exact minus stored; kept only where `bound` exceeds int32
};

class CoreState {
public:
    CoreState(ChipState& chip, CoreKind kind);
    CoreState(CoreState&&) = default;
    ~CoreState();

    std::byte* at(Space space, Bytes offset) const { return buffers_[static_cast<std::size_t>(space)].data() + offset; }
    std::byte* at(const Address& address) const {
        return address.space == Space::gm ? chip.regions[address.region] + address.offset
                                          : at(address.space, address.offset);
    }
    std::uint64_t& scalar(Register name) { return registers_[static_cast<std::size_t>(name)].bits; }
    void set(Register name, ScalarValue value) { registers_[static_cast<std::size_t>(name)] = value; }
    ScalarValue value_of(const Scalar& operand) const {
        if (operand.source == Register::zero) return operand.constant();
        return registers_[static_cast<std::size_t>(operand.source)];
    }
    /// The 310P's casts can only saturate.
    OverflowMode cast_overflow() const {
        return capabilities_of(chip.soc).has_inf_nan_mode ? chip.overflow : OverflowMode::saturate;
    }

    /// Sets every byte of every buffer.
    void fill(std::byte value);

    ChipState& chip;
    SumOverflow overflow;
    ByteBuffer vector_scratch;  ///< the host's room for widened lanes; no instruction can see it

private:
    std::array<ByteBuffer, local_space_count> buffers_;
    std::array<ScalarValue, register_count> registers_{};
};

}  // namespace cubesim
