// What host code asks of the vendor's libraries beside AscendCL.
#include <array>
#include <cstdint>

#include "device/runtime.hpp"
#include "device/runtime_lock.hpp"
#include "frontends/ascendc/include/tiling/platform/platform_ascendc.h"
#include "frontends/ascendc/runtime/messages.hpp"

namespace cubesim::ascendc {
namespace {

Soc chosen_soc() {
    const device::RuntimeLock lock("PlatformAscendC");
    try {
        return session().soc();
    } catch (const std::exception& error) {
        stop(error);
    }
}

}  // namespace
}  // namespace cubesim::ascendc

namespace platform_ascendc {

uint32_t PlatformAscendC::GetCoreNumAic() const { return cubesim::ascendc::chosen_soc().cube_cores; }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return cubesim::ascendc::chosen_soc().vector_cores; }

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
    const cubesim::Soc soc = cubesim::ascendc::chosen_soc();
    const std::array sizes{soc.l0a_bytes,       soc.l0b_bytes, soc.l0c_bytes,    soc.l1_bytes,
                           soc.l2_bytes,        soc.ub_bytes,  soc.memory_bytes, soc.fixpipe_buffer_bytes,
                           soc.bias_table_bytes};
    bytes = sizes.at(static_cast<std::size_t>(memory));
}

}  // namespace platform_ascendc

extern "C" int rtGetC2cCtrlAddr(std::uint64_t* address, std::uint32_t* bytes) {
    if (address == nullptr || bytes == nullptr) return cubesim::device::status::stale_handle;
    *address = cubesim::device::hardware_sync_address;
    *bytes = cubesim::data_block_bytes;
    return 0;
}
