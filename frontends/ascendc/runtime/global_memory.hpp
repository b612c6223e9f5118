// The device's memory as one launch meets it. Each allocation that it touches becomes a region of its program.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/runtime.hpp"
#include "frontends/ascendc/runtime/recording.hpp"
#include "model/check/hazard_check.hpp"
#include "model/units/core_state.hpp"

namespace cubesim::ascendc {

struct NamedPointer {
    std::string name;
    const void* pointer;
};

class GlobalMemory {
public:
    /// How the cores are made to catch up on work that they have put off.
    struct CatchUp {
        std::function<void()> on_loads;   ///< from a region that is to stop being an input
        std::function<void()> on_values;  ///< which the kernel's own code is about to see
    };

    /// While the kernel runs, `regions` has room for all that it may touch, and each is an input until it is written.
    /// `arguments` give the names.
    GlobalMemory(device::DeviceId device, std::vector<NamedPointer> arguments, std::vector<Region>& regions,
                 ChipState& chip, CatchUp catch_up);

    // For a running kernel. They throw ProgramError or InputError.
    /// `base` is the pointer from which the kernel has counted.
    Address locate(device::Pointer address, device::Pointer base, DType dtype, Count line);
    void prepare(const Access& access, Count line);
    /// Without an instruction, as the tiling is read.
    void read(void* to, device::Pointer from, Bytes bytes, Count line);
    /// Puts the allocation at its own address until the kernel ends. Returns false if `address` is not in a hidden one.
    bool expose(device::Pointer address);

    // Afterwards, in this order.
    /// Gives the regions their final sizes and roles.
    void settle(const Recording& recording);
    std::vector<device::MemoryUse> uses() const;
    std::vector<PoisonRun> poison() const;
    /// The regions for a saved program. One whose first contents do not matter becomes an output or a workspace, so
    /// that nobody need supply them. `poison` is what the check has left.
    std::vector<Region> declarations(const std::vector<PoisonRun>& poison) const;
    /// Tells the device what has been written, and which of it from uninitialized bytes.
    void publish(const std::vector<PoisonRun>& poison);

    std::span<std::byte> bytes_of(std::size_t region) const;

private:
    struct Touched {
        device::Allocation* allocation;
        device::Range range;
        std::string_view name;  ///< which outlives the launch
        Bytes reached = 0;      ///< by instructions
        bool has_one_type = true;
        bool is_in_use = false;
        bool is_exposed = false;
        device::Ranges read;
        device::Ranges written;
        device::Ranges written_by_pointer;
    };

    std::size_t region_of(device::Pointer address);
    std::size_t add_region(device::Allocation& allocation);
    std::string name_for(const device::Allocation& allocation) const;
    static void begin_use(Touched& touched, Use use);
    void allow_writes(std::size_t region);
    void hide(Touched& touched);
    void collect_ranges(const Recording& recording);

    device::DeviceId device_;
    std::vector<NamedPointer> arguments_;
    std::vector<Region>& regions_;
    ChipState& chip_;
    CatchUp catch_up_;
    std::vector<Touched> touched_;  ///< by region
};

/// A copy that lasts as long as the process, as the device needs of the names in its records.
std::string_view lasting(std::string_view name);

}  // namespace cubesim::ascendc
