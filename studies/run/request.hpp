// What a user asks for. The command line, variables, a sweep's rows and Python all fill it in through the one table of
// fields.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include "kernels/operator.hpp"
#include "model/run/executor.hpp"
#include "sim/options.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

enum class Source : std::uint8_t { none, variable, argument };

struct Request {
    const Operator* op = operators().front();
    Values call;  ///< its sizes and types, by the fields of any operator

    std::optional<std::string> soc;
    std::string set;
    Values software;  ///< by the options of any operator
    Overrides tile;

    TimingOptions timing;
    ValueOptions values;
    TraceOptions tracing;

    ByName<Source> sources;  ///< of the fields that were given, even if as 0
};

/// An option as the command line's help and Python's types show it.
struct OptionText {
    std::string_view name;
    std::string_view value;  ///< what the help calls its value; empty for a flag
    std::string_view help;
};

template <class Target>
struct Option : OptionText {
    std::function<void(Target&, std::string_view text)> set;
};

/// Which studies have a use for a field. All but those of the problem can also be set by a CUBESIM_* variable.
enum class Topic : std::uint8_t { chip, software, problem, tile, timing, threads, values, trace };
using Topics = std::vector<Topic>;

struct RequestField : Option<Request> {
    Topic topic;
    const Field* of_call = nullptr;  ///< if it describes a call, its declaration in the first operator that has it
};

/// Those of every operator among them, each name once.
std::span<const RequestField> request_fields();

/// Null if there is none. Letter case, dashes and underscores do not matter.
const RequestField* find_request_field(std::string_view name);

/// Throws InputError.
void set_field(Request& request, std::string_view name, std::string_view text);

using Fields = std::vector<std::pair<std::string, std::string>>;

/// Calls `take` with the value of CUBESIM_NAME, if it has one, and names the variable in any InputError.
void read_variable(std::string_view name, const std::function<void(std::string_view)>& take);

/// The CUBESIM_* variables of these topics, where `given` leaves them a say. Throws InputError.
Fields fields_from_variables(const Fields& given, const Topics& topics);

/// A given field beats its variable, which is read if it is of one of the `topics`. Throws InputError.
Request request_from(const Fields& given, const Topics& topics = {});

/// The files that the request may read.
std::vector<std::filesystem::path> input_files(const Request& request);

/// The chip with the request's changes to it.
Soc soc_of(const Request& request);

/// Reads the files that operators' options name. Throws InputError.
Platform platform_of(const Request& request);
Platform platform_of(const Request& request, const Soc& soc);

}  // namespace cubesim
