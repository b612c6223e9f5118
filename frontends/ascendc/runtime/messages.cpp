#include "frontends/ascendc/runtime/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <regex>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "device/runtime.hpp"
#include "frontends/ascendc/runtime/call_sites.hpp"
#include "studies/device_settings.hpp"
#include "studies/study_options.hpp"

namespace cubesim::ascendc {
namespace {

// As the command's.
constexpr int status_of_fault = 2;
constexpr int status_of_not_modelled = 4;

struct MessageState {
    std::string kernel;
    Count launch_line = 0;
    std::set<std::pair<Count, std::string>> printed;
};

std::string innermost(const std::string& chain) { return chain.substr(0, chain.find(called_from)); }

/// The callers of each place follow on lines of their own.
std::string with_places(const std::string& message) {
    const std::regex mention(R"(\bline (\d{1,9}))");
    if (!std::regex_search(message, mention)) return message;
    const std::vector<std::string> chains = source_chains();
    std::string text;
    std::vector<std::string> callers;
    auto rest = message.cbegin();
    for (std::smatch found; std::regex_search(rest, message.cend(), found, mention); rest = found[0].second) {
        const std::size_t index = std::stoul(found[1]) - 1;
        text += found.prefix().str() + (index < chains.size() ? innermost(chains[index]) : found.str());
        if (index >= chains.size() || innermost(chains[index]) == chains[index]) continue;
        add_once(callers, "\n  " + std::regex_replace(chains[index], std::regex(std::string(called_from)),
                                                      "\n    called from "));
    }
    text.append(rest, message.cend());
    for (const std::string& chain : callers) text += chain;
    return text;
}

void print_first(std::string_view severity, Count line, std::string_view message) {
    std::string kind(message);
    std::erase_if(kind, [](char each) { return each >= '0' && each <= '9'; });
    if (!device::immortal<MessageState>().printed.emplace(line, std::move(kind)).second) return;
    fmt::print(stderr, "cubesim: {}: {}\n", severity, with_places(error_at(line, "{}", message).what()));
}

}  // namespace

device::Session& session() {
    std::optional<device::Session>& known = device::runtime().session;
    if (known) return *known;
    return known.emplace(read_device_settings(request_for_study("device", {})),
                         [](const std::string& message) { warn_at(0, message); });
}

void set_current_launch(std::string_view kernel, Count line) {
    auto& state = device::immortal<MessageState>();
    state.kernel = kernel;
    state.launch_line = line;
}

void stop(const std::exception& error, Count line, std::string_view core) {
    const auto& state = device::immortal<MessageState>();
    const auto* fault = dynamic_cast<const ProgramError*>(&error);
    const bool is_not_modelled = dynamic_cast<const NotModelled*>(&error) != nullptr;
    std::string message = error.what();
    if (is_not_modelled && message.find("not modelled") == std::string::npos) message = "not modelled: " + message;
    if (fault == nullptr || fault->lines.empty()) {
        if (!core.empty()) message = fmt::format("{}: {}", core, message);
        message = error_at(line, "{}", message).what();
    }
    message = with_places(message);
    if (state.launch_line != 0 && (line != state.launch_line || (fault != nullptr && !fault->lines.empty())))
        message += fmt::format("\n  in {}, launched at {}", state.kernel, place_of(state.launch_line));
    std::cout.flush();
    std::fflush(nullptr);
    fmt::print(stderr, "cubesim: error: {}\n", message);
    std::_Exit(is_not_modelled ? status_of_not_modelled : status_of_fault);
}

void warn_at(Count line, std::string_view message) { print_first("warning", line, message); }
void note_at(Count line, std::string_view message) { print_first("note", line, message); }

void complain_at(Count line, std::string_view message) {
    if (session().settings.strict) throw error_at(line, "{} (CUBESIM_STRICT makes this an error)", message);
    warn_at(line, message);
}

std::string place_of(Count line) { return innermost(source_chains().at(line - 1)); }

}  // namespace cubesim::ascendc
