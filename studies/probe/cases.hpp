// The calls that a device's owner is asked to run.
#pragma once

#include <filesystem>
#include <optional>

#include "base/json.hpp"
#include "kernels/operator.hpp"
#include "kernels/quant_matmul/problem.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// The first word of a line of cases.txt. Version 1 of the kit has only the first two, and version 2 four.
namespace probe_kind {
constexpr std::string_view matmul = "values";
constexpr std::string_view timing = "timing";
constexpr std::string_view dynamic_quant = "dynamic_quant";
constexpr std::string_view divisions = "divisions";
constexpr std::string_view swiglu = "swiglu";
constexpr std::string_view norm = "norm";
constexpr std::string_view float_matmul = "float_matmul";
}  // namespace probe_kind

struct ProbeCase {
    std::string_view kind;
    std::string name;        ///< "O5-2": an open point and a number
    std::string sizes;       ///< the words after the name, which the kit's program reads by position
    std::string assumption;  ///< what holds if the device agrees with us
    Tensors inputs;          ///< by the names in their files; a weight is NZ
};

/// Tiny matmuls, each of whose answers settles one of the open points in docs/reference/numerics.md.
std::vector<ProbeCase> open_point_cases(const Soc& soc);

/// Ragged random matmuls over the chip's table of types.
std::vector<ProbeCase> random_cases(const Soc& soc);

/// The open questions of docs/reference/quantizers.md, and on A2/A3 the table of divisions.
std::vector<ProbeCase> quantizer_cases(const Soc& soc);

/// On A2/A3: EXP, SQRT and the order of sums on the vector unit, and sums of 16-bit floats on the cube.
std::vector<ProbeCase> float_cases(const Soc& soc);

/// The values are repeated until they fill the shape.
Tensor tiled_tensor(const Shape& shape, DType dtype, const std::vector<float>& values);

/// Shapes that the published timings lack.
std::vector<ProbeCase> timing_cases(const Soc& soc);

/// The table divides 127 by every float16 from 1 up to 2, and then does so again at other exponents.
constexpr Elements tabled_peaks = 1024;
constexpr float tabled_peak(Elements index) { return 1 + static_cast<float>(index) / tabled_peaks; }

struct CaseVerdict {
    /// By how much a device's 127 / peak differs from the exactly rounded one.
    struct Division {
        float peak = 0;
        int ulps = 0;
    };

    std::string name;
    std::string assumption;
    std::optional<bool> held;  ///< nothing if the case was not run
    std::string detail;
    bool lacks_operator = false;  ///< it was not run, since the library that the kit was built with cannot
    std::optional<std::vector<Division>> inexact_divisions;  ///< only for the table of divisions
};

/// Judges one line of cases.txt by the device's result; nothing if the line is no case of values. It runs the stored
/// inputs, so that a kit written by an earlier release is checked as it was run. Throws InputError.
std::optional<CaseVerdict> judge_case(const std::filesystem::path& folder, const std::string& line, Request request);

void to_json(Json& json, const CaseVerdict& verdict);

}  // namespace cubesim
