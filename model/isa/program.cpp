#include "model/isa/program.hpp"

#include <fmt/core.h>

namespace cubesim {

std::string Launch::core_name(Count group, std::size_t member) const {
    if (members[member] == CoreKind::unified) return fmt::format("core{}", group);
    if (members[member] == CoreKind::cube) return fmt::format("core{}.cubecore0", group);
    return fmt::format("core{}.veccore{}", group, members.front() == CoreKind::cube ? member - 1 : member);
}

}  // namespace cubesim
