#include "frontends/ascendc/compiler/missing_names.hpp"

#include <array>
#include <regex>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim::ascendc {
namespace {

struct MissingPart {
    const char* what;
    const char* names;  ///< a pattern
};

/// They matter where a program leaves out `AscendC::`, and to say which part a name belongs to.
constexpr std::array missing_parts{
    MissingPart{
        "the Matmul object",
        "Matmul(Type|Impl|Config|ApiTiling|ApiStaticTiling)?|MultiCoreMatmulTiling|TCubeTiling|REGIST_MATMUL_OBJ|"
        "CubeFormat|CFG_(NORM|MDL)|Get(Normal|MDL)Config|GetSysWorkSpacePtr|tiling"},
    MissingPart{"sorting", "Sort(32)?|MrgSort.*|TopK.*|Concat|Extract|Proposal.*|RpSort16"},
    MissingPart{"communication", "Hccl.*"},
    MissingPart{
        "raw intrinsics",
        "mad|copy_(gm|ubuf|cbuf|matrix)_.*|load_cbuf_.*|img2col.*|v(add|sub|mul|div|max|min)s?|vconv_.*|vector_dup|"
        "set_(vector_mask|mask_.*|atomic_.*|ffts_base_addr|padding|nd_para|fpc)|ffts_cross_core_sync|"
        "wait_flag_dev|get_(block|subblock).*|block_(idx|num)"},
    MissingPart{
        "a part of the API",
        "(Simple)?Soft[Mm]ax.*|LayerNorm.*|RmsNorm.*|Ascend(Anti|De)?[Qq]uant.*|(Faster)?Gelu.*|Silu|Swi(sh|GLU)|"
        "Sigmoid|Tanh|Erf|Sin|Cos|Power|Log|Floor|Ceil|Round|Clamp.*|Sum|Mean|CumSum|Compares?|CompareScalar|"
        "Select|Transpose|TransDataTo5HD.*|GatherMask.*|Gatherb|Scatter|Axpy|Rsqrt|"
        "Reciprocal|Xor|.*MulAdd.*|(Add|Sub)Relu.*|CastDeq|DumpTensor|DumpAccChkPoint|"
        "SetAtomic(Max|Min|Type)|IB(Set|Wait)|InitGlobalMemory|TBufPool|ListTensorDesc|GetSystemCycle|MicroAPI|"
        "InitOutput|TQueSync|ScalarCast|ScalarGet.*|ShapeInfo|Trap|DataSyncBarrier|DataCopyEnhancedParams|"
        "Nz2NdParamsFull|SetFixpipe.*|SetLoadData.*|(Wait|Notify)Event"},
};

void refuse_if_about_missing_part(const std::string& error) {
    std::smatch found;
    const std::regex header(R"(^(.*?:\d+):.*error: '?(((lib|adv_api|tiling|register|hccl|graph)/[\w/]+|)"
                            R"(kernel_(tensor|tensor_impl|type|utils|operator_\w+))\.h))");
    if (std::regex_search(error, found, header))
        throw NotModelled("{}: not modelled: the header {}", found.str(1), found.str(2));
    if (std::regex_search(error, found, std::regex(R"(^(.*?:\d+):.*error: '?(aclrtlaunch_\w+\.h))")))
        throw NotModelled("{}: not modelled: the generated header {}; launch the kernel with <<<>>>, in its own file",
                          found.str(1), found.str(2));
    const std::regex unknown(
        "no (member|template|type) named|undeclared identifier|unknown type name|is not a member of|not declared|"
        "has not been declared|does not name a|no arguments to");
    if (!std::regex_search(error, unknown) ||
        !std::regex_search(error, found, std::regex(R"(^(.*?:\d+):.*?'(?:\w+::)*(\w+)')")))
        return;
    const bool is_qualified =
        std::regex_search(error, std::regex("(namespace|member of) '(AscendC|matmul)|error: 'AscendC::"));
    for (const auto& [what, names] : missing_parts) {
        if (std::regex_match(found.str(2), std::regex(names)) && (is_qualified || found.str(2) != "tiling"))
            throw NotModelled("{}: not modelled: {} ({})", found.str(1), what, found.str(2));
    }
    if (is_qualified) throw NotModelled("{}: not modelled, or misspelt: AscendC::{}", found.str(1), found.str(2));
}

}  // namespace

void refuse_if_not_modelled(const std::string& diagnostics) {
    // Without colours, and with plain quotes.
    const std::string plain = std::regex_replace(std::regex_replace(diagnostics, std::regex("\x1b\\[[0-9;]*[mK]"), ""),
                                                 std::regex("\u2018|\u2019"), "'");
    std::string_view first_place;
    for (const std::string_view line : split(plain, '\n')) {
        if (line.find(" error: ") == std::string_view::npos) continue;
        // An unknown template may first be reported as a fault in the syntax that follows it.
        const std::string_view place = line.substr(0, line.find(':', line.find(':') + 1));
        if (first_place.empty()) first_place = place;
        if (place != first_place) return;
        refuse_if_about_missing_part(std::string(line.substr(0, 1000)));
    }
}

std::string hint_for(const std::string& diagnostics) {
    const bool concerns_api =
        diagnostics.find("AscendC::") != std::string::npos &&
        (diagnostics.find("no matching") != std::string::npos || diagnostics.find("no member") != std::string::npos);
    return concerns_api
               ? "cubesim: note: if the vendor's compiler accepts this call, then this form of it is not modelled\n"
               : "";
}

}  // namespace cubesim::ascendc
