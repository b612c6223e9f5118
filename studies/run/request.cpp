#include "studies/run/request.hpp"

#include <algorithm>

#include "base/files/csv.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/dtype_rules.hpp"
#include "model/chip/soc_figures.hpp"

namespace cubesim {
namespace {

using Text = std::string_view;

constexpr int most_threads = 1024;

void append_settings(std::string& settings, Text more) {
    settings += fmt::format("{}{}", settings.empty() || more.empty() ? "" : ",", more);
}

void set_threads(Request& request, Text text) {
    const Count threads = parse_integer(text, "threads");
    if (threads < 0 || threads > most_threads)
        throw InputError("threads must be from 0 to {}, not {}", most_threads, threads);
    request.values.threads = static_cast<int>(threads);
}

void set_bias_dtype(Request& request, Text text) {
    request.bias_dtype = lower_case(text) == "none" ? std::nullopt : std::optional(parse_dtype(text));
}

#define FLAG(name, topic, member, help)                                                                            \
    RequestField {                                                                                                 \
        name, Topic::topic, "", help, [](Request& request, Text text) { request.member = parse_flag(text, name); } \
    }
#define VALUE(name, topic, value, help, action)                                      \
    RequestField {                                                                   \
        name, Topic::topic, value, help, [](Request& request, Text text) { action; } \
    }

const std::array request_field_table{
    VALUE("soc", chip, "NAME|FILE", "the chip, by name or description; Ascend910B3 by default", request.soc = text),
    VALUE("set", chip, "KEY=VALUE,...", "override figures of its description", append_settings(request.set, text)),
    VALUE("bank", chip, "FILE", "a knowledge bank of the vendor's tiler; may be repeated",
          request.banks.emplace_back(text)),
    FLAG("allow_cann9", chip, allow_cann9, "admit calls that only CANN 9 takes"),
    VALUE("m", problem, "M", "rows of x1 and of the output", request.m = parse_size(text, "m")),
    VALUE("k", problem, "K", "columns of x1, and rows of x2", request.k = parse_size(text, "k")),
    VALUE("n", problem, "N", "columns of x2 and of the output", request.n = parse_size(text, "n")),
    VALUE("batch", problem, "B[,B...]", "x1's dimensions before its matrix",
          request.batch = parse_shape(text, "batch")),
    VALUE("x2_batch", problem, "B[,B...]", "x2's; without it x2 is one matrix",
          request.x2_batch = parse_shape(text, "x2-batch")),
    FLAG("transpose_x1", problem, transpose_x1, "x1 is stored as (k, m)"),
    FLAG("transpose_x2", problem, transpose_x2, "x2 is stored as (n, k)"),
    VALUE("x2_format", problem, "nz|nd", "how the device holds x2; nz by default",
          request.x2_format = parse_format(text)),
    VALUE("out_dtype", problem, "TYPE", "float16 (the default), bfloat16, int8 or int32",
          request.out_dtype = parse_dtype(text)),
    VALUE("x2_scale_dtype", problem, "TYPE", "uint64, int64, float32 or bfloat16; by default the usual one",
          request.x2_scale_dtype = parse_dtype(text)),
    VALUE("bias_dtype", problem, "TYPE", "there is a bias: int32, float32, float16 or bfloat16",
          set_bias_dtype(request, text)),
    FLAG("per_token", problem, per_token, "there is a scale for each row of x1"),
    FLAG("per_tensor", problem, per_tensor, "x2's scale has one element, not n"),
    FLAG("batched_bias", problem, batched_bias, "the bias is (batch, 1, n)"),
    VALUE("tile", tile, "KEY=VALUE,...", "override fields of the vendor's tiling; the rest is derived",
          append_settings(request.tile, text)),
    FLAG("warm_weights", timing, timing.warm_weights, "x2 starts in L2, not in DRAM"),
    FLAG("cold_activations", timing, timing.cold_activations, "x1 starts in DRAM, not in L2"),
    FLAG("static_graph", timing, timing.static_graph, "the kernel was compiled for its shape, and starts sooner"),
    FLAG("no_k_stagger", timing, no_k_stagger, "all cores start at the same depth of k, as before CANN 9"),
    VALUE("threads", values, "N", "host threads; by default all", set_threads(request, text)),
    VALUE("saturate", values, "", "the stream is in saturation mode, so casts give no inf or NaN",
          request.values.overflow = parse_flag(text, "saturate") ? OverflowMode::saturate : OverflowMode::inf_nan),
};

#undef FLAG
#undef VALUE

}  // namespace

std::span<const RequestField> request_fields() { return request_field_table; }

const RequestField* find_request_field(Text name) {
    const auto* found = std::ranges::find(request_field_table, column_key(name),
                                          [](const RequestField& field) { return column_key(field.name); });
    return found == request_field_table.end() ? nullptr : found;
}

void set_field(Request& request, Text name, Text text) {
    const RequestField* field = find_request_field(name);
    if (field == nullptr) throw InputError("there is no option '{:.60}'", name);
    field->set(request, text);
}

Request request_from(const Fields& fields) {
    Request request;
    for (const auto& [name, value] : fields) set_field(request, name, value);
    return request;
}

std::vector<std::filesystem::path> input_files(const Request& request) {
    std::vector<std::filesystem::path> files = request.banks;
    if (request.soc) files.emplace_back(*request.soc);
    return files;
}

Soc soc_of(const Request& request) {
    Soc soc = load_soc(request.soc.value_or(std::string(default_soc_name)));
    set_figures(soc, request.set);
    return soc;
}

Problem problem_of(const Request& request) {
    for (const auto& [name, size] : {std::pair{"m", request.m}, {"k", request.k}, {"n", request.n}}) {
        if (!size) throw InputError("{0} is not known: give --{0}", name);
    }
    const DType out = request.out_dtype.value_or(DType::float16);
    return {.m = *request.m,
            .k = *request.k,
            .n = *request.n,
            .x1_batch = request.batch.value_or(Shape{}),
            .x2_batch = request.x2_batch.value_or(Shape{}),
            .transpose_x1 = request.transpose_x1,
            .transpose_x2 = request.transpose_x2,
            .x2_format = request.x2_format,
            .x2_scale_dtype = passed_scale_dtype(request.x2_scale_dtype, out, request.per_token),
            .per_channel = !request.per_tensor,
            .per_token = request.per_token,
            .bias_dtype = request.bias_dtype,
            .batched_bias = request.batched_bias,
            .out_dtype = out};
}

}  // namespace cubesim
