// What a user asks for. The command line, a sweep's rows and Python all fill it in through the one table of fields.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "kernels/quant_matmul/problem.hpp"
#include "model/run/executor.hpp"
#include "sim/options.hpp"

namespace cubesim {

struct Request {
    std::optional<std::string> soc;
    std::string set;
    std::vector<std::filesystem::path> banks;
    std::string tile;
    bool allow_cann9 = false;
    bool no_k_stagger = false;

    std::optional<Elements> m;
    std::optional<Elements> k;
    std::optional<Elements> n;
    std::optional<Shape> batch;
    std::optional<Shape> x2_batch;
    bool transpose_x1 = false;
    bool transpose_x2 = false;
    Format x2_format = Format::nz;
    std::optional<DType> out_dtype;
    std::optional<DType> x2_scale_dtype;
    std::optional<DType> bias_dtype;
    bool per_token = false;
    bool per_tensor = false;
    bool batched_bias = false;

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
    void (*set)(Request&, std::string_view text);
};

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

/// The problem that the sizes and types describe, not yet validated. Throws InputError if a size is missing.
Problem problem_of(const Request& request);

}  // namespace cubesim
