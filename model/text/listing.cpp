#include "model/text/listing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubesim {
namespace {

class OperandPrinter final : public Syntax {
public:
    OperandPrinter(std::string& text, std::span<const Region> regions) : text_(text), regions_(regions) {}

    void part(std::string_view pattern, std::initializer_list<Operand> operands) override {
        for (const Operand& operand : operands) {
            const std::size_t field = pattern.find("{}");
            text_ += pattern.substr(0, field);
            std::visit([this](auto value) { print(value); }, operand);
            pattern.remove_prefix(field + 2);
        }
        text_ += pattern;
    }

    bool optional(bool wanted, std::string_view pattern, std::initializer_list<Operand> operands) override {
        if (wanted) part(pattern, operands);
        return wanted;
    }

private:
    void print(const std::int64_t* number) { text_ += fmt::format_int(*number).c_str(); }
    void print(const std::uint64_t* bits) { text_ += fmt::format("{:#x}", *bits); }
    void print(const Address* address) { text_ += describe(*address, regions_); }
    void print(const DType* dtype) { text_ += name_of(*dtype); }
    void print(Choice choice) { text_ += choice.names[*choice.index]; }
    void print(Multiple multiple) { text_ += fmt::to_string(__int128{*multiple.count} * multiple.unit); }
    void print(const Register* name) {
        const auto number = static_cast<std::size_t>(*name);
        text_ += number < register_names.size() ? std::string(register_names[number]) : fmt::format("r{}", number);
    }
    void print(const Scalar* scalar) {
        if (scalar->source != Register::zero) return print(&scalar->source);
        if (scalar->is_integer) return print(&scalar->bits);
        text_ += fmt::to_string(scalar->constant().as_float());
    }
    void print(const std::string_view* words) { text_ += as_free_text(*words); }

    std::string& text_;
    std::span<const Region> regions_;
};

std::string with_operands(std::string text, Instruction instruction, std::span<const Region> regions) {
    OperandPrinter printer(text, regions);
    instruction.syntax(printer);
    return text;
}

}  // namespace

std::string as_free_text(std::string_view words) {
    std::string text(words);
    std::ranges::replace_if(text, [](char letter) { return !is_free_text(letter); }, '_');
    return text;
}

std::string describe(const Address& address, std::span<const Region> regions) {
    if (address.space != Space::gm) return fmt::format("{}:{}", name_of(address.space), address.offset);
    return fmt::format("{}+{}", address.region < regions.size() ? regions[address.region].name : "GM", address.offset);
}

std::string describe(const Instruction& instruction, std::span<const Region> regions) {
    return with_operands(fmt::format("{} ", mnemonic_of(instruction)), instruction, regions);
}

void list_stream(Stream stream, std::span<const Region> regions, const std::function<void(std::string_view)>& print,
                 std::span<const std::string> sources) {
    StreamReader reader(std::move(stream));
    while (reader.peek() != nullptr) {
        const Instruction instruction = *reader.peek();
        reader.advance();
        std::string_view mnemonic = mnemonic_of(instruction);
        const auto* set = std::get_if<SetFlag>(&instruction);
        const auto* wait = std::get_if<WaitFlag>(reader.peek());
        if (set != nullptr && wait != nullptr && set->is(*wait)) {
            mnemonic = sync_mnemonic;
            reader.advance();
        }
        std::string line = with_operands(fmt::format("{:<7} ", mnemonic), instruction, regions);
        if (!sources.empty() && instruction.line > 0) line.append("  # ").append(sources[instruction.line - 1]);
        print(line);
    }
}

}  // namespace cubesim
