#include "base/files/npy.hpp"
#include "base/files/output_files.hpp"
#include "frontends/cli/command.hpp"
#include "studies/run/tensor_files.hpp"
#include "studies/scale.hpp"

namespace cubesim::cli {
namespace {

using Values = std::span<const std::string>;

void declare_scale(Arguments& arguments) {
    arguments.accept("offset", "X[,X...]|FILE", "pack: offsets for int8 output");
    arguments.accept("packer", "NAME",
                     "pack: truncate (V2 and torch_npu; the default), nearest (V3 in mode 1) or host");
    arguments.accept("out", "FILE", "pack: write the words as uint64");
    arguments.accept("input-scale", "X", "decode: also divide by this, which gives the weight's scale");
}

bool names_file(const std::string& value) {
    return lower_case(value).ends_with(".npy") || lower_case(value).ends_with(".bin");
}

std::vector<float> floats_from(Values values) {
    std::vector<float> floats;
    for (const std::string& value : values) {
        if (names_file(value)) {
            const Tensor tensor = load_vector(value, DType::float32);
            if (!is_float(tensor.dtype)) throw InputError("{}: it holds {}, not floats", value, name_of(tensor.dtype));
            std::ranges::copy(tensor.floats(), std::back_inserter(floats));
        } else {
            for (const std::string_view item : split(value, ','))
                floats.push_back(static_cast<float>(parse_number(item, "a scale or offset")));
        }
    }
    return floats;
}

std::vector<std::uint64_t> words_from(Values values) {
    std::vector<std::uint64_t> words;
    for (const std::string& value : values) {
        if (names_file(value)) {
            const Tensor tensor = load_vector(value, DType::uint64);
            if (!holds_scale_words(tensor.dtype))
                throw InputError("{}: it holds {}, not 64-bit words", value, name_of(tensor.dtype));
            for (Elements index = 0; index < tensor.size(); ++index) words.push_back(tensor.bits(index));
        } else {
            for (const std::string_view item : split(value, ',')) words.push_back(parse_scale_word(item));
        }
    }
    return words;
}

void print_words(const Json& document) {
    for (const Json& word : document["words"]) {
        std::string line =
            fmt::format("{}  {}  scale {}, offset {}, {} int8", text_of(word["word"]), text_of(word["int64"]),
                        word["scale"].get<float>(), text_of(word["offset"]), word["signed"] ? "signed" : "unsigned");
        if (word["pre_shift"] > 0) line += fmt::format(", pre-shift {}", text_of(word["pre_shift"]));
        if (word["relu"]) line += ", ReLU on the 310P";
        if (word.contains("weight_scale")) line += fmt::format(", weight scale {}", text_of(word["weight_scale"]));
        if (word["converted_by_value"])
            line += "; this looks like a float converted to int64 by value, not by its bits";
        fmt::print("{}\n", line);
    }
}

Exit do_scale(const Arguments& arguments) {
    const std::vector<std::string> line = arguments.words(SIZE_MAX);
    if (line.size() < 2 || (line[0] != "pack" && line[0] != "decode"))
        throw InputError("write `cubesim scale pack SCALE...` or `cubesim scale decode WORD...`");
    check_outputs(arguments, {"out"}, line);
    const Values values = Values(line).subspan(1);
    const Packer packer = arguments.has("packer") ? parse_packer(arguments.text("packer")) : Packer::truncate;
    std::vector<std::uint64_t> words =
        line[0] == "pack" ? pack_scales(packer, floats_from(values), floats_from(arguments.all("offset")))
                          : words_from(values);
    const Json document = scale_document(words, arguments.number("input-scale"));
    if (arguments.has("out")) {
        const Tensor tensor{{std::ssize(words)}, DType::uint64, std::as_writable_bytes(std::span(words))};
        replace_files(
            {{arguments.text("out"), {is_npy_path(arguments.text("out")) ? npy_header(tensor) : "", tensor.chars()}}});
    }
    if (!arguments.has("out") || arguments.has("json")) show(arguments, document, print_words);
    return Exit::done;
}

}  // namespace

const Command scale_command{"scale", "pack and decode 64-bit scale words",
                            "  cubesim scale pack 0.01 --offset 3\n  cubesim scale pack scales.npy --out words.npy\n  "
                            "cubesim scale decode 0x000040603C23C000",
                            declare_scale, do_scale};

}  // namespace cubesim::cli
