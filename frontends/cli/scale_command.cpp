#include <algorithm>

#include "base/files/output_files.hpp"
#include "base/files/tensor_file.hpp"
#include "frontends/cli/command.hpp"
#include "studies/scale.hpp"

namespace cubesim::cli {
namespace {

/// Each is a tensor file, or numbers.
using ScaleArguments = std::span<const std::string>;

void declare_scale(Arguments& arguments) {
    arguments.accept("offset", "X[,X...]|FILE", "pack: offsets for int8 output");
    arguments.accept("packer", "NAME",
                     "pack: truncate (V2 and torch_npu; the default), nearest (V3 in mode 1) or host");
    arguments.accept("out", "FILE", "pack: write the words as uint64");
    arguments.accept("input-scale", "X", "decode: also divide by this, which gives the weight's scale");
}

bool names_file(const std::string& value) {
    const std::string file = lower_case(file_of_tensor(value).string());
    return file.ends_with(".npy") || file.ends_with(".bin") || file.ends_with(".safetensors");
}

std::vector<float> floats_from(ScaleArguments values, std::string_view what, std::vector<std::string>& warnings) {
    std::vector<float> floats;
    for (const std::string& value : values) {
        const Tensor tensor = names_file(value) ? read_vector_file(value, DType::float32) : Tensor{};
        if (tensor && !is_float(tensor.dtype))
            throw InputError("{}: it holds {}, not floats", value, name_of(tensor.dtype));
        std::ranges::copy(tensor ? tensor.floats() : parse_float_list(value, what, warnings),
                          std::back_inserter(floats));
    }
    return floats;
}

ScaleWords packed_from(const Arguments& arguments, ScaleArguments values) {
    std::vector<std::string> warnings;
    const Packer packer = arguments.has("packer") ? parse_packer(arguments.text("packer")) : Packer::truncate;
    const std::vector<float> scales = floats_from(values, "scale", warnings);
    ScaleWords packed = pack_and_check(packer, scales, floats_from(arguments.all("offset"), "offset", warnings));
    packed.warnings.insert(packed.warnings.begin(), warnings.begin(), warnings.end());
    return packed;
}

ScaleWords decoded_from(const Arguments& arguments, ScaleArguments values) {
    ScaleWords decoded;
    for (const char* option : {"offset", "packer"}) {
        if (arguments.has(option)) decoded.warnings.push_back(fmt::format("--{} counts only for `scale pack`", option));
    }
    for (const std::string& value : values) {
        if (names_file(value)) {
            const Tensor tensor = read_vector_file(value, DType::uint64);
            if (!holds_scale_words(tensor.dtype))
                throw InputError("{}: it holds {}, not 64-bit words", value, name_of(tensor.dtype));
            for (Elements index = 0; index < tensor.size(); ++index) decoded.words.push_back(tensor.bits(index));
        } else {
            for (const std::string_view item : split(value, ',')) decoded.words.push_back(parse_scale_word(item));
        }
    }
    if (decoded.words.empty()) throw InputError("there are no words to decode");
    return decoded;
}

void print_words(const ScaleWords& scales) {
    for (const std::uint64_t bits : scales.words) {
        const ScaleWord word{bits};
        std::string line =
            fmt::format("0x{:016X}  {}  scale {}, offset {}, {} int8", bits, static_cast<std::int64_t>(bits),
                        word.multiplier(), word.offset(), word.signed_output() ? "signed" : "unsigned");
        if (word.pre_shift() > 0) line += fmt::format(", pre-shift {}", word.pre_shift());
        if (word.relu()) line += ", ReLU on the 310P";
        if (scales.input_scale)
            line += fmt::format(", weight scale {}", text_of(word.whole_scale() / *scales.input_scale));
        if (word.looks_converted_by_value())
            line += "; this looks like a float converted to int64 by value, not by its bits";
        fmt::print("{}\n", line);
    }
}

Exit do_scale(const Arguments& arguments) {
    const std::vector<std::string> line = arguments.words(SIZE_MAX);
    if (line.size() < 2 || (line[0] != "pack" && line[0] != "decode"))
        throw InputError("write `cubesim scale pack SCALE...` or `cubesim scale decode WORD...`");
    check_outputs(arguments, {"out"}, line);
    const ScaleArguments values = ScaleArguments(line).subspan(1);
    ScaleWords scales = line[0] == "pack" ? packed_from(arguments, values) : decoded_from(arguments, values);
    scales.input_scale = arguments.number("input-scale");
    if (scales.input_scale == 0) throw InputError("--input-scale must not be 0");
    if (arguments.has("out")) {
        const std::string out = arguments.text("out");
        const Tensor tensor{{std::ssize(scales.words)}, DType::uint64, std::as_writable_bytes(std::span(scales.words))};
        replace_files({{out, {tensor_file_header(out, tensor), tensor.chars()}}});
    }
    show(arguments, scales, scale_document, arguments.has("out") ? +[](const ScaleWords& /*written*/) {} : print_words);
    return Exit::done;
}

}  // namespace

const Command scale_command{"scale", "pack and decode 64-bit scale words",
                            "  cubesim scale pack 0.01 --offset 3\n"
                            "  cubesim scale pack scales.npy --out words.npy\n"
                            "  cubesim scale decode 0x000040603C23C000",
                            declare_scale, do_scale};

}  // namespace cubesim::cli
