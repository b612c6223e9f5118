#include <fmt/format.h>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "model/text/listing.hpp"
#include "model/text/program_text.hpp"

namespace cubesim {
namespace {

/// A tensor whose type is not known, or whose shape would give another layout, is declared as its bytes.
std::string declaration_of(const Region& region) {
    const auto& [batches, rows, row_bytes] = region.shape;
    DType dtype = DType::int8;
    Shape dimensions{batches, rows, row_bytes};
    const std::size_t min_dimensions = region.format == Format::nz ? 2 : 1;
    while (dimensions.size() > min_dimensions && dimensions.front() == 1) dimensions.erase(dimensions.begin());
    if (region.dtype && !region.dimensions.empty()) {
        const MatrixShape typed = matrix_shape_of(*region.dtype, region.dimensions);
        const bool same_blocks = region.format == Format::nd || (typed.rows == rows && typed.row_bytes == row_bytes);
        if (same_blocks && typed.bytes(region.format) == region.bytes()) {
            dtype = *region.dtype;
            dimensions = region.dimensions;
        }
    }
    return fmt::format("tensor {}: {}, {} ({}){}{}\n", region.name, role_names[static_cast<std::size_t>(region.role)],
                       name_of(dtype), fmt::join(dimensions, ", "), region.format == Format::nz ? ", nz" : "",
                       region.in_l2 ? ", in L2" : "");
}

std::string_view group_kind_of(const Launch& launch) {
    for (std::size_t kind = 0; kind < group_kind_names.size(); ++kind) {
        if (members_of_group_kind(kind) == launch.members) return group_kind_names[kind];
    }
    throw error_at(launch.line, "no chip has groups like those of launch {}", launch.name);
}

}  // namespace

std::string program_text(const Soc& soc, const Program& program, std::string_view comment) {
    std::string text = fmt::format("cubesim program {}\n", program_format_version);
    if (!comment.empty()) text += fmt::format("# {}\n", as_free_text(comment.substr(0, longest_program_line / 2)));
    text += fmt::format("soc {}\n\n", soc.base);
    for (const Region& region : program.regions) {
        if (region.bytes() > 0) text += declaration_of(region);
    }
    const std::vector<std::string> sources = program.sources ? program.sources() : std::vector<std::string>();
    Count instructions = 0;
    const auto add_line = [&](std::string_view line) {
        instructions += line.starts_with(sync_mnemonic) ? 2 : 1;
        text.append(line).push_back('\n');
        if (instructions <= max_program_instructions && std::ssize(text) <= longest_program_text) return;
        throw InputError("this program is too long for a text, which holds {} instructions and {} MiB at most",
                         max_program_instructions, longest_program_text / mib);
    };
    for (const Launch& launch : program.launches) {
        const bool marked = program.launches.size() > 1 && &launch == &program.launches[program.main_launch];
        text += fmt::format("\nlaunch {} ({} x {}){}\n", as_free_text(launch.name), launch.groups,
                            group_kind_of(launch), marked ? ", main" : "");
        for (Count group = 0; group < launch.groups; ++group) {
            for (std::size_t member = 0; member < launch.members.size(); ++member) {
                text += fmt::format("\n{}:\n", launch.core_name(group, member));
                list_stream(launch.stream(group, member), program.regions, add_line, sources);
                check_interrupt();
            }
        }
    }
    return text;
}

}  // namespace cubesim
