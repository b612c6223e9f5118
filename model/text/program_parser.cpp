#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/program_text.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_tensor_dimensions = 8;
constexpr std::size_t longest_program_name = 100;

/// What the streams of a parsed launch share. Flags refer to the text for what they guard.
struct StoredLaunch {
    std::shared_ptr<const std::string> text;
    std::vector<std::vector<Instruction>> cores;
};

/// Release 0.2.0 wrote the 310P matmul's narrow rows, which are added as int16 whatever they hold, without that type.
void upgrade_narrow_row(const Launch& launch, Instruction& instruction) {
    auto* copy = std::get_if<Copy>(&instruction);
    if (copy == nullptr || copy->states_atomic_type || copy->bytes >= data_block_bytes) return;
    if (launch.name != "QuantBatchMatmulV3" || launch.members.front() != CoreKind::unified) return;
    copy->atomic_type = DType::int16;
    copy->states_atomic_type = true;
}

/// Takes a text line by line. The first word says what a line is.
class ProgramParser {
public:
    explicit ProgramParser(std::shared_ptr<const std::string> text) : text_(std::move(text)) {}

    void take(std::string_view text, Count number) {
        LineParser line(text, number, parsed_.program.regions);
        if (!std::exchange(has_version_, true)) return take_version(line);
        const std::string_view word = line.name();
        const std::string keyword = lower_case(word);
        if (keyword == "soc") return take_soc(line);
        if (keyword == "tensor") return take_tensor(line);
        if (keyword == "launch") return take_launch(line);
        if (keyword.starts_with("core")) return take_core(keyword, line);
        if (core_ == nullptr)
            throw error_at(number,
                           "'{:.40}' is no declaration, and an instruction needs a launch and a core's name above it",
                           word);
        const Count before = std::ssize(*core_);
        parse_instruction(word, line, *core_);
        upgrade_narrow_row(parsed_.program.launches.back(), core_->back());
        instructions_ += std::ssize(*core_) - before;
        require_at_most(max_program_instructions, instructions_, "instructions", line);
    }

    ParsedProgram finish(Count last_line) {
        if (parsed_.program.launches.empty()) throw error_at(last_line, "the program ends without a launch");
        parsed_.program.main_launch = main_launch_.value_or(parsed_.program.launches.size() - 1);
        return std::move(parsed_);
    }

private:
    static void require_at_most(Count maximum, Count count, std::string_view things, const LineParser& line) {
        if (count > maximum) throw error_at(line.line(), "a program has at most {} {}", maximum, things);
    }

    static void take_version(LineParser& line) {
        Count version = 0;
        if (!line.optional(true, "cubesim program {}", {&version}))
            throw error_at(line.line(), "this is no program: one starts with 'cubesim program {}'",
                           program_format_version);
        if (version != program_format_version)
            throw error_at(line.line(), "the program has format {}, and this cubesim reads format {}", version,
                           program_format_version);
        line.finish();
    }

    void take_soc(LineParser& line) {
        if (!parsed_.soc.empty()) throw error_at(line.line(), "the chip is named twice");
        try {
            parsed_.soc = builtin_soc(line.name()).name;
        } catch (const InputError& error) {
            throw error_at(line.line(), "{}", error.what());
        }
        line.finish();
    }

    void check_tensor_name(const Region& region) const {
        const auto is_space = [&](std::string_view space) { return lower_case(space) == lower_case(region.name); };
        if (std::ranges::any_of(space_names, is_space))
            throw error_at(region.line, "{} is a buffer, so no tensor can have that name", region.name);
        if (region.name.size() > longest_program_name)
            throw error_at(region.line, "a name has at most {} letters", longest_program_name);
        const auto twin = std::ranges::find(parsed_.program.regions, region.name, &Region::name);
        if (twin != parsed_.program.regions.end())
            throw error_at(region.line, "{} is already declared{}", region.name, line_note(twin->line));
    }

    void take_tensor(LineParser& line) {
        Region region{.name = std::string(line.name()), .dtype = DType::int8, .line = line.line()};
        check_tensor_name(region);
        Elements size = 0;
        line.part(": {}, {} ({}", {Syntax::one_of(region.role, role_names), &*region.dtype, &size});
        region.dimensions = {size};
        while (line.optional(true, ", {}", {&size})) region.dimensions.push_back(size);
        line.part(")", {});
        line.words(", nz", region.format, Format::nz);
        if (region.role == Role::allocation) line.flag(", in L2", region.in_l2);
        line.finish();

        if (row_of(*region.dtype).only_in_kernels)
            throw error_at(region.line, "a tensor cannot be {}: declare its bytes as int8", name_of(*region.dtype));
        require_at_most(max_tensor_dimensions, std::ssize(region.dimensions), "dimensions in a tensor", line);
        if (std::ranges::count(region.dimensions, 0) > 0) throw error_at(region.line, "{} is empty", region.name);
        if (region.format == Format::nz && (region.dimensions.size() < 2 || size_of(*region.dtype) > float_bytes))
            throw error_at(region.line, "an NZ tensor has at least two dimensions, and elements of at most 4 bytes");
        const bool countable = approximate_count(region.dimensions) <= largest_program_tensor;
        if (countable) region.shape = matrix_shape_of(*region.dtype, region.dimensions);
        if (!countable || region.bytes() > largest_program_tensor)
            throw error_at(region.line, "{} is larger than the {} GiB that a tensor may have", region.name,
                           largest_program_tensor >> 30);
        parsed_.program.regions.push_back(std::move(region));
        require_at_most(max_program_tensors, std::ssize(parsed_.program.regions), "tensors", line);
    }

    void take_launch(LineParser& line) {
        Launch& launch = parsed_.program.launches.emplace_back();
        std::string_view name;
        std::uint8_t kind = 0;
        line.part("{} ({} x {})", {&name, &launch.groups, Syntax::one_of(kind, group_kind_names)});
        if (line.accept(", main") && std::exchange(main_launch_, parsed_.program.launches.size() - 1))
            throw error_at(line.line(), "only one launch can be the main one");
        line.finish();
        if (name.empty()) throw error_at(line.line(), "the launch needs a name");
        require_at_most(max_program_launches, std::ssize(parsed_.program.launches), "launches", line);
        require_at_most(max_launch_groups, launch.groups, "groups in a launch", line);

        launch.name = name;
        launch.line = line.line();
        launch.members = members_of_group_kind(kind);
        const std::size_t members = launch.members.size();
        const auto stored = std::make_shared<StoredLaunch>(StoredLaunch{text_});
        stored->cores.resize(launch.groups * members);
        launch.stream = [stored, members](Count group, std::size_t member) {
            return stored_stream(stored->cores[group * members + member], stored);
        };
        core_ = nullptr;
        unopened_cores_.clear();
        for (std::size_t index = 0; index < stored->cores.size(); ++index)
            unopened_cores_[launch.core_name(index / members, index % members)] = &stored->cores[index];
    }

    void take_core(const std::string& name, LineParser& line) {
        line.part(":", {});
        line.finish();
        if (parsed_.program.launches.empty()) throw error_at(line.line(), "a core needs a launch above it");
        const auto core = unopened_cores_.extract(name);
        if (!core) {
            const Launch& launch = parsed_.program.launches.back();
            throw error_at(line.line(), "{:.40} appears twice, or is not among the cores of the launch: {} to {}", name,
                           launch.core_name(0, 0),
                           launch.core_name(std::max<Count>(launch.groups - 1, 0), launch.members.size() - 1));
        }
        core_ = core.mapped();
    }

    std::shared_ptr<const std::string> text_;
    ParsedProgram parsed_;
    bool has_version_ = false;
    std::optional<std::size_t> main_launch_;
    std::map<std::string, std::vector<Instruction>*> unopened_cores_;
    std::vector<Instruction>* core_ = nullptr;
    Count instructions_ = 0;
};

std::string_view without_byte_order_mark(std::string_view text) {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
        throw error_at(1, "the text is UTF-16: save it as UTF-8");
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// Without its comment and the blanks around it.
std::string_view content_of(std::string_view line, Count number) {
    line = trimmed(line.substr(0, line.find('#')));
    if (line.size() > longest_program_line)
        throw error_at(number, "a line has at most {} characters before its comment", longest_program_line);
    const auto* odd =
        std::ranges::find_if(line, [](char letter) { return (letter < ' ' && letter != '\t') || letter > '~'; });
    if (odd != line.end())
        throw error_at(number, "byte 0x{:02X} is not printable ASCII, which only a comment may hold",
                       static_cast<std::uint8_t>(*odd));
    return line;
}

}  // namespace

std::vector<CoreKind> members_of_group_kind(std::size_t kind) {
    using enum CoreKind;
    const std::array<std::vector<CoreKind>, group_kind_names.size()> members{
        {{cube}, {cube, vector}, {cube, vector, vector}, {vector}, {unified}}};
    return members.at(kind);
}

MatrixShape matrix_shape_of(DType dtype, const Shape& dimensions) {
    const Elements rows = dimensions.size() < 2 ? 1 : rows_of(dimensions);
    return {element_count(dimensions) / (rows * columns_of(dimensions)), rows,
            bytes_for(columns_of(dimensions), dtype)};
}

ParsedProgram parse_program(std::string text) {
    constexpr Count lines_between_polls = 4096;
    const auto owned = std::make_shared<const std::string>(std::move(text));
    ProgramParser parser(owned);
    Count number = 0;
    for (std::string_view rest = without_byte_order_mark(*owned); !rest.empty();) {
        const auto* end = std::ranges::find_if(rest, [](char letter) { return letter == '\n' || letter == '\r'; });
        const std::string_view line = content_of({rest.begin(), end}, ++number);
        if (!line.empty()) parser.take(line, number);
        rest = {end, rest.end()};
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
        if (number % lines_between_polls == 0) check_interrupt();
    }
    return parser.finish(std::max<Count>(number, 1));
}

}  // namespace cubesim
