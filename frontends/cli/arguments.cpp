#include "frontends/cli/arguments.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"

namespace cubesim::cli {
namespace {

namespace po = boost::program_options;
using Texts = std::vector<std::string>;

constexpr const char* word_option = "word";

/// Boost would take a negative number for an option.
std::pair<std::string, std::string> negative_number(const std::string& token) {
    const bool is_number = token.starts_with('-') && token.find_first_of("0123456789.") == 1;
    return {is_number ? word_option : "", is_number ? token : ""};
}

}  // namespace

Arguments::Arguments() : options_("Options", 110, 60) {
    accept("help,h", "", "show this");
    accept("json", "", "print one JSON object and nothing else");
}

void Arguments::accept(const Study& study) {
    study_ = study;
    for (const OptionText& option : study.options()) {
        accept(option_name(option.name), option.value.empty() ? " " : option.value, option.help);
        if (option.value.empty()) flags_.insert("--" + option_name(option.name));
    }
}

void Arguments::accept(const std::string& name, std::string_view value, std::string_view help) {
    const std::string help_text(help);
    if (value.empty()) {
        options_.add_options()(name.c_str(), help_text.c_str());
    } else {
        options_.add_options()(name.c_str(), po::value<Texts>()->value_name(std::string(value)), help_text.c_str());
    }
}

void Arguments::parse(const Texts& line) {
    po::options_description known;
    known.add(options_).add_options()(word_option, po::value<Texts>());
    // A value such as -3 stays with its option.
    Texts joined;
    for (const std::string& token : line) {
        const auto* option = !joined.empty() && joined.back().starts_with("--")
                                 ? known.find_nothrow(joined.back().substr(2), false)
                                 : nullptr;
        if (option != nullptr && option->semantic()->max_tokens() > 0 && !negative_number(token).first.empty()) {
            joined.back().append("=").append(token);
        } else {
            joined.push_back(flags_.contains(token) ? token + "=1" : token);
        }
    }
    try {
        const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
        po::store(po::command_line_parser(joined)
                      .options(known)
                      .style(style)
                      .extra_parser(negative_number)
                      .positional(po::positional_options_description().add(word_option, -1))
                      .run(),
                  values_);
    } catch (const po::error& error) {
        throw InputError("{}; --help lists the options", error.what());
    }
    for (const auto& [name, value] : values_) {
        const Texts* texts = boost::any_cast<Texts>(&value.value());
        if (texts != nullptr && name != "tile" && name != "set" && std::ranges::count(*texts, "") > 0)
            throw InputError("--{} has an empty value", name);
    }
}

std::string Arguments::help() const {
    std::ostringstream text;
    text << options_;
    return text.str();
}

Texts Arguments::all(const std::string& name) const { return has(name) ? values_[name].as<Texts>() : Texts{}; }

std::optional<std::int64_t> Arguments::integer(const std::string& name) const {
    return has(name) ? std::optional(parse_integer(text(name), name)) : std::nullopt;
}

std::optional<double> Arguments::number(const std::string& name) const {
    return has(name) ? std::optional(parse_number(text(name), name)) : std::nullopt;
}

Texts Arguments::words(std::size_t maximum) const {
    Texts given = all(word_option);
    if (given.size() > maximum) throw InputError("unexpected '{:.60}'; --help lists the options", given[maximum]);
    return given;
}

Fields Arguments::fields() const {
    Fields given;
    for (const OptionText& option : study_.options()) {
        for (const std::string& value : all(option_name(option.name))) given.emplace_back(option.name, value);
    }
    return given;
}

}  // namespace cubesim::cli
