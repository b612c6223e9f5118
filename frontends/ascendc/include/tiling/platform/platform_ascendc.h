// What host code may ask about the chip, which CUBESIM_SOC chooses.
#pragma once

#include <cstdint>

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93 };

class PlatformAscendC {
public:
    uint32_t GetCoreNumAic() const;
    uint32_t GetCoreNumAiv() const;
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
    /// The vendor's library gives this for A3 too.
    SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* /*soc*/ = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
