#include "model/isa/program.hpp"

#include <fmt/core.h>

namespace cubesim {

Stream stored_stream(std::span<const Instruction> instructions, [[maybe_unused]] std::shared_ptr<const void> owner) {
    constexpr std::size_t batch_size = 256;
    for (std::size_t first = 0; first < instructions.size(); first += batch_size) {
        const auto part = instructions.subspan(first, std::min(batch_size, instructions.size() - first));
        Batch batch{{part.begin(), part.end()}};
        co_yield batch;
    }
}

std::string Launch::core_name(Count group, std::size_t member) const {
    if (members[member] == CoreKind::unified) return fmt::format("core{}", group);
    if (members[member] == CoreKind::cube) return fmt::format("core{}.cubecore0", group);
    return fmt::format("core{}.veccore{}", group, members.front() == CoreKind::cube ? member - 1 : member);
}

}  // namespace cubesim
