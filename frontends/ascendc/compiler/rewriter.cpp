#include "frontends/ascendc/compiler/rewriter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "frontends/ascendc/compiler/tokens.hpp"

namespace cubesim::ascendc {
namespace {

class Rewriter {
public:
    Rewriter(std::string_view text, LaunchSites& sites) : text_(text), tokens_(tokens_of(text)), sites_(sites) {}

    std::string result(bool auto_sync) {
        for (std::size_t at = 0; at < tokens_.size(); ++at) take(at);
        for (const KernelDefinition& kernel : kernels_) {
            const std::string& type = kernel.type.empty() ? files_type_ : kernel.type;
            edits_[kernel.body] =
                fmt::format(R"({{ if (::cubesim::ascendc::declare(g_coreType, {{__func__, "{}", {}{}, {}}})) return;)",
                            kernel.parameters, kernel.keyed_types, type, auto_sync);
        }
        std::string result;
        const char* rest = text_.begin();
        for (const auto& [at, replacement] : edits_) {
            result.append(rest, word(at).begin()).append(replacement);
            rest = word(at).end();
        }
        return result.append(rest, text_.end());
    }

private:
    struct KernelDefinition {
        std::size_t body;  ///< its opening brace
        std::size_t end;
        std::string parameters;
        std::string type;
        std::string keyed_types;  ///< "key == 1 ? type : "
    };

    std::string_view word(std::size_t at) const { return at < tokens_.size() ? tokens_[at].text : ""; }

    bool is_any(std::size_t at, std::initializer_list<std::string_view> words) const {
        return std::ranges::count(words, word(at)) > 0;
    }

    /// Whether so many of one sign follow without a gap.
    bool is_run(std::size_t at, std::string_view sign, std::size_t count) const {
        return word(at) == sign &&
               (count == 1 || (is_run(at + 1, sign, count - 1) && tokens_[at].touches(tokens_[at + 1])));
    }

    [[noreturn]] void refuse(std::size_t at, std::string_view fault) const {
        throw InputError("{}:{}: {}", tokens_[at].file, tokens_[at].line, fault);
    }

    /// The bracket that pairs with this one, or a place outside the text.
    std::size_t partner_of(std::size_t at) const {
        constexpr std::string_view brackets = "()[]{}<>";
        const std::size_t index = brackets.find(word(at));
        const std::string_view own = word(at);
        const std::string_view other = brackets.substr(index ^ 1, 1);
        const int step = index % 2 == 0 ? 1 : -1;
        for (at += step; at < tokens_.size() && word(at) != other; at += step) {
            if (word(at) == own || word(at) == (step > 0 ? "(" : ")")) at = partner_of(at);
            if (at >= tokens_.size()) break;
        }
        return std::min(at, tokens_.size());
    }

    /// On one line, from `first` up to `end`.
    std::string joined(std::size_t first, std::size_t end) const {
        std::string text;
        for (std::size_t at = first; at < end; ++at)
            text.append(at > first && !tokens_[at - 1].touches(tokens_[at]) ? " " : "").append(word(at));
        return text;
    }

    void erase(std::size_t first, std::size_t last) {
        for (std::size_t at = first; at <= last; ++at) edits_[at] = "";
    }

    /// Erases `name(...)`, and returns where its closing bracket is.
    std::size_t erase_call(std::size_t at) {
        const std::size_t last = word(at + 1) == "(" ? partner_of(at + 1) : tokens_.size();
        if (last == tokens_.size()) refuse(at, fmt::format("{} needs arguments in brackets", word(at)));
        erase(at, last);
        return last;
    }

    void take(std::size_t at) {
        const std::string_view text = word(at);
        if (text == "<" && is_run(at, "<", 3) && word(at - 1) != "operator") return take_launch(at);
        if (text == "[") return take_targets(at);
        if (text == ";" || text == "{") return end_declaration(at);
        if (!text.starts_with("__")) return;
        if (text == "__forceinline__") {
            const bool is_inline = word(at - 1) == "inline" || word(at + 1) == "inline";
            edits_[at] = fmt::format("{}__attribute__((always_inline))", is_inline ? "" : "__inline__ ");
        }
        if (text == "__global__") erase(global_.emplace(at), at);
        if (is_any(at, {"__cube__", "__aic__", "__vector__", "__aiv__"})) {
            type_ = is_any(at, {"__cube__", "__aic__"}) ? "KERNEL_TYPE_AIC_ONLY" : "KERNEL_TYPE_AIV_ONLY";
            erase(at, at);
        }
        if (text == "__mix__")
            type_ = fmt::format("::cubesim::ascendc::mixed_type<{}>()", joined(at + 2, erase_call(at)));
        if (text == "__cubesim_task_type__" || text == "__cubesim_keyed_task_type__") take_task_type(at);
    }

    /// `[aicore]` and `[host, aicore]`, unless they index an array.
    void take_targets(std::size_t at) {
        if (!is_any(at - 1, {"__forceinline__", "__global__", "inline", "__inline__", "static", "constexpr"})) return;
        std::size_t last = at + 1;
        while (is_any(last, {"host", "aicore", ","})) ++last;
        if (word(last) == "]") erase(at, last);
    }

    void end_declaration(std::size_t at) {
        std::string type = std::exchange(type_, "");
        const std::optional<std::size_t> global = std::exchange(global_, std::nullopt);
        if (global && word(at) == "{") kernels_.push_back({at, partner_of(at), parameters_after(*global, at), type});
    }

    std::string parameters_after(std::size_t at, std::size_t body) const {
        for (; at < body && (word(at) != "(" || is_any(at - 1, {"__attribute__", "__mix__"})); ++at) {
            if (word(at) == "(") at = partner_of(at);
        }
        std::string names;
        std::string_view name;
        for (const std::size_t end = at < body ? partner_of(at) : 0; ++at <= end;) {
            if (at == end || word(at) == ",") {
                names.append(std::exchange(name, "")).push_back(',');
            } else if (is_any(at, {"<", "(", "["})) {
                at = partner_of(at);
            } else if (tokens_[at].is_word() && is_any(at + 1, {",", ")", "=", "["}) && name.empty()) {
                name = word(at);
            }
        }
        return names;
    }

    /// Outside a kernel's own body, it holds for all those of the file that state nothing.
    void take_task_type(std::size_t at) {
        const std::size_t last = erase_call(at);
        KernelDefinition* kernel = !kernels_.empty() && at < kernels_.back().end ? &kernels_.back() : nullptr;
        if (word(at) == "__cubesim_task_type__") {
            (kernel != nullptr ? kernel->type : files_type_) = joined(at + 2, last);
            return;
        }
        if (kernel == nullptr) refuse(at, "KERNEL_TASK_TYPE belongs in the body of a __global__ function");
        std::size_t comma = last;
        while (comma > at && word(comma) != ",") --comma;
        kernel->keyed_types += fmt::format("::cubesim::ascendc::tiling_key() == ({}) ? {} : ", joined(at + 2, comma),
                                           joined(comma + 1, last));
    }

    /// Where the name begins that ends just before `at`, with its scopes and template arguments.
    std::size_t start_of_name(std::size_t at) const {
        if (word(at - 1) == ")") return partner_of(at - 1);
        if (word(at - 1) == ">") at = partner_of(at - 1);
        if (at == 0 || at >= tokens_.size() || !tokens_[at - 1].is_word()) return tokens_.size();
        --at;
        if (word(at - 1) == "template") --at;
        if (at < 3 || !is_run(at - 2, ":", 2)) return at;
        const bool has_scope =
            word(at - 3) == ">" || (tokens_[at - 3].is_word() && !is_any(at - 3, {"else", "do", "return"}));
        return has_scope ? start_of_name(at - 2) : at - 2;
    }

    std::uint64_t site_of(std::size_t at) {
        const std::string line = fmt::format("{}:{}", tokens_[at].file, tokens_[at].line);
        const std::string place = fmt::format("{}:{}", line, launches_on_line_[line]++);
        const std::uint64_t index = sites_.indices.try_emplace(place, sites_.indices.size()).first->second;
        if (index >= max_launch_sites) refuse(at, fmt::format("a file has at most {} launches", max_launch_sites));
        return sites_.first + index;
    }

    void take_launch(std::size_t at) {
        const std::size_t name = start_of_name(at);
        std::size_t end = at + 3;
        while (end < tokens_.size() && word(end) != ";" && !(is_run(end, ">", 3) && word(end + 3) == "("))
            end = (word(end) == "(" ? partner_of(end) : end) + 1;
        if (name >= at || word(end) != ">")
            refuse(at, "a launch is written as kernel<<<groups, nullptr, stream>>>(arguments)");
        edits_[name] = fmt::format("::cubesim::ascendc::launch<{}UL>([=](auto... cubesim_arguments) {{ {}", site_of(at),
                                   word(name));
        erase(at, at + 2);
        edits_[at] = "(cubesim_arguments...); }, ";
        erase(end, end + 2);
        edits_[end] = ")";
        // Once it is copied, NULL is only a number.
        for (std::size_t argument = end + 4, last = partner_of(end + 3); argument < last; ++argument) {
            if (word(argument) == "__null") edits_[argument] = "nullptr";
        }
    }

    std::string_view text_;
    std::vector<Token> tokens_;
    LaunchSites& sites_;
    std::map<std::size_t, std::string> edits_;  ///< what takes a token's place
    std::map<std::string, Count> launches_on_line_;
    std::vector<KernelDefinition> kernels_;
    std::string files_type_ = "KERNEL_TYPE_MAX";

    // Of the declaration that is being read.
    std::optional<std::size_t> global_;
    std::string type_;
};

}  // namespace

std::string rewritten(std::string_view preprocessed, LaunchSites& sites, bool auto_sync) {
    return Rewriter(preprocessed, sites).result(auto_sync);
}

}  // namespace cubesim::ascendc
