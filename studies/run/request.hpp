// What a user asks for. The command line, a sweep's rows and Python all fill it in through the one table of fields.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include "kernels/operator.hpp"
#include "model/run/executor.hpp"
#include "sim/options.hpp"

namespace cubesim {

struct Request {
    const Operator* op = operators().front();
    Values call;  ///< its sizes and types, by the fields of any operator

    std::optional<std::string> soc;
    std::string set;
    std::vector<std::filesystem::path> banks;
    Overrides tile;
    bool allow_cann9 = false;
    bool no_k_stagger = false;
    bool no_blind_spot = false;
    bool cann8_quantizer = false;

    TimingOptions timing;
    ValueOptions values;
};

/// Which commands have a use for a field.
enum class Topic : std::uint8_t { chip, problem, tile, timing, values };

struct RequestField {
    std::string_view name;
    Topic topic;
    std::string_view value;  ///< what the help calls its value; empty for a flag
    std::string_view help;
    std::function<void(Request&, std::string_view text)> set;
    const Field* of_call = nullptr;  ///< if it belongs to operators, its declaration in the first that has it
};

/// Those of every operator among them, each name once.
std::span<const RequestField> request_fields();

/// Null if there is none. Letter case, dashes and underscores do not matter.
const RequestField* find_request_field(std::string_view name);

/// Throws InputError.
void set_field(Request& request, std::string_view name, std::string_view text);

using Fields = std::vector<std::pair<std::string, std::string>>;

/// Sets each in turn. Throws InputError.
Request request_from(const Fields& fields);

/// The files that the request may read.
std::vector<std::filesystem::path> input_files(const Request& request);

/// The chip with the request's changes to it.
Soc soc_of(const Request& request);

/// The request's banks come before those of an installed CANN.
Platform platform_of(const Request& request);
Platform platform_of(const Request& request, const Soc& soc);

}  // namespace cubesim
