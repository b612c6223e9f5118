#include "model/chip/soc_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/chip/soc.hpp"

namespace cubesim {
namespace {

/// What people call a family. The first row whose `spoken` starts the name applies.
struct FamilyName {
    std::string_view spoken;
    std::string_view members;  ///< how its SoCs' names start; empty if it is not modelled
    std::string_view remark;
};

constexpr std::array family_names{
    FamilyName{"310p", "Ascend310P", ""},
    FamilyName{"300i", "Ascend310P", ""},
    FamilyName{"300v", "Ascend310P", ""},
    FamilyName{"inference", "Ascend310P", ""},
    FamilyName{"910b", "Ascend910B", "; CANN's own Ascend910B is a first-generation chip, which is not modelled"},
    FamilyName{"910c", "Ascend910_93", "; each is one of the package's two dies"},
    FamilyName{"91093", "Ascend910_93", ""},
    FamilyName{"91095", "", "the Ascend 950 family"},
    FamilyName{"950", "", "the Ascend 950 family"},
    FamilyName{"a5", "", "the Ascend 950 family"},
    FamilyName{"310b", "", "the Ascend 310B family"},
    FamilyName{"310", "", "the first-generation Ascend 310"},
    FamilyName{"910", "", "the first-generation Ascend 910"},
};

/// In lower case, with only its letters and digits, and without the brands. An Atlas product goes by its generation.
std::string spoken_form(std::string_view name) {
    std::string spoken = lower_case(name);
    std::erase_if(spoken, [](unsigned char each) { return std::isalnum(each) == 0; });
    for (const std::string_view brand : {"huawei", "ascend", "atlas"}) {
        if (spoken.starts_with(brand)) spoken.erase(0, brand.size());
    }
    if (spoken.starts_with("200") || spoken.starts_with("500")) return "310b";
    if (spoken.ends_with("a2")) return "910b";
    return spoken.ends_with("a3") ? "910c" : spoken;
}

}  // namespace

void refuse_soc_name(std::string_view name) {
    const std::string spoken = spoken_form(name);
    std::vector<std::string> names = builtin_soc_names();
    const auto* family =
        std::ranges::find_if(family_names, [&](const FamilyName& each) { return spoken.starts_with(each.spoken); });
    if (family == family_names.end() || name.find_first_of("./") != std::string_view::npos)
        throw InputError("unknown SoC '{:.200}': give a description file or one of {}", name, fmt::join(names, ", "));
    if (family->members.empty()) {
        throw InputError("'{:.200}' is of {}, which is not modelled; these chips are: {}", name, family->remark,
                         fmt::join(names, ", "));
    }
    std::erase_if(names, [&](const std::string& each) { return !each.starts_with(family->members); });
    throw InputError("'{:.200}' does not name one chip: it may mean {}{}. aclrtGetSocName() gives a device's full name",
                     name, fmt::join(names, ", "), family->remark);
}

}  // namespace cubesim
