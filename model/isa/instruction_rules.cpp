#include "model/isa/instruction_rules.hpp"

#include <fmt/core.h>

namespace cubesim {

void InstructionRules::refuse(std::string_view field, std::string_view fault) {
    throw BrokenRule(fmt::format("{} {}", field, fault));
}

void InstructionRules::refuse_range(std::string_view field, Count lowest, Count highest) {
    refuse(field, fmt::format("must be from {} to {}", lowest, highest));
}

void InstructionRules::refuse_multiple(std::string_view field, Count unit) {
    refuse(field, fmt::format("must be a multiple of {}", unit));
}

}  // namespace cubesim
