// The parameters of an SoC description by name, for files, --set and calibration.
#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "model/chip/soc.hpp"

namespace cubesim {

struct Parameter {
    std::string_view key;
    std::variant<std::int64_t Soc::*, double Soc::*> member;
    double lowest;
    double highest;
    std::string_view meaning;

    double of(const Soc& soc) const;
};

std::span<const Parameter> soc_parameters();

/// Throws InputError for an unknown key.
const Parameter& parameter_named(std::string_view key);

std::string_view name_of(Evidence evidence);

/// Throws InputError for an unknown key or a value out of range.
void set_parameter(Soc& soc, std::string_view key, double value);

/// "key=value,..."
void set_parameters(Soc& soc, std::string_view settings);

}  // namespace cubesim
