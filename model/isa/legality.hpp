#pragma once

#include <span>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

// The widths of instruction fields, which a generator has to respect.
constexpr Count most_bursts = 4095;
constexpr Bytes longest_copy_gap = 65535 * block_bytes;
constexpr Bytes longest_nd2nz_pitch = 65535;
constexpr Count most_repeats = 255;

Bytes capacity_of(Space space, const Soc& soc);

/// Between global memory and UB, A2/A3 copy any number of bytes at any pitch. Other bursts are whole blocks.
constexpr bool is_byte_exact(const Copy& copy, Family family) {
    const bool crosses_gm = copy.src.space == Space::gm || copy.dst.space == Space::gm;
    return family == Family::atlas_a2 && crosses_gm && (copy.src.space == Space::ub || copy.dst.space == Space::ub);
}

/// Throws a ProgramError that names the instruction and the field, unless a core of this kind can execute it.
void check_legal(const Instruction& instruction, CoreKind core, const Soc& soc, std::span<const Region> regions);

}  // namespace cubesim
