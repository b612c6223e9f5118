// The options of each study. The command line's help, Python's keywords and their types all come from here.
#pragma once

#include "studies/run/request.hpp"

namespace cubesim {

struct AuditOptions;
struct ModelOptions;
struct TuneOptions;

struct Study {
    std::string_view name;
    Topics topics;  ///< of the request's fields that it takes, with their variables
    std::vector<OptionText> own;

    std::vector<OptionText> options() const;
};

std::span<const Study> studies();
const Study& study_named(std::string_view name);

/// These throw InputError.
Request request_for_study(std::string_view name, const Fields& given);
Request read_options(Fields given, TuneOptions& options);
Request read_options(Fields given, AuditOptions& options);
Request read_options(Fields given, ModelOptions& options);

}  // namespace cubesim
