// The figures of an SoC description by name, for files, --set and calibration.
#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "model/chip/soc.hpp"

namespace cubesim {

struct Figure {
    std::string_view key;
    std::variant<std::int64_t Soc::*, double Soc::*> member;
    double lowest;
    double highest;
    std::string_view meaning;

    double of(const Soc& soc) const;
};

std::span<const Figure> soc_figures();

/// Throws InputError for an unknown key.
const Figure& figure_named(std::string_view key);

std::string_view name_of(Evidence evidence);

/// Throws InputError for an unknown key or a value out of range.
void set_figure(Soc& soc, std::string_view key, double value);

/// "key=value,..."
void set_figures(Soc& soc, std::string_view settings);

}  // namespace cubesim
