#include "frontends/cli/command.hpp"
#include "model/chip/soc_parameters.hpp"
#include "studies/document.hpp"

namespace cubesim::cli {
namespace {

void declare_socs(Arguments& arguments) { arguments.accept({Topic::chip, Topic::software}); }

Json soc_json(const Soc& soc) {
    Json entry{{"name", soc.name}, {"product", soc.product}, {"base", soc.base}, {"peak_tops", soc.peak_tops()}};
    for (const Parameter& parameter : soc_parameters())
        std::visit([&](auto member) { entry[parameter.key] = soc.*member; }, parameter.member);
    return entry;
}

void print_socs(const Json& document) {
    Table rows{{"SoC", "Product", "Cubes", "MHz", "TOPS", "L2 MiB", "DRAM GB/s", "Timing checked on"}};
    for (const Json& soc : document["socs"]) {
        const auto whole = [&](const char* key, double unit = 1) {
            return fmt::format("{:.0f}", number_of(soc[key]) / unit);
        };
        rows.push_back({soc["name"], soc["product"], whole("cube_cores"), whole("clock_mhz"), whole("peak_tops"),
                        whole("l2_bytes", mib), whole("dram_peak_gb_s"),
                        soc["device_runs"] == 0 ? "its family only" : whole("device_runs") + " of its own runs"});
    }
    print_table(rows);
}

Exit do_socs(const Arguments& arguments) {
    Request request = request_from(arguments.fields());  // no variable hides the list, or changes a description
    for (const std::string& name : arguments.words(1)) request.soc = name;
    Json document = new_document("socs");
    if (!request.soc) {
        for (const std::string& name : builtin_soc_names()) document["socs"].push_back(soc_json(builtin_soc(name)));
        show(arguments, document, print_socs);
        return Exit::done;
    }
    const Soc soc = soc_of(request);
    document.update(soc_json(soc));
    fmt::print("{}", arguments.has("json") ? json_text(document, 1) + "\n" : describe_soc(soc));
    return Exit::done;
}

}  // namespace

const Command socs_command{"socs", "list the chips, or print one's description",
                           "  cubesim socs\n  cubesim socs 910B3 > my-soc.toml", declare_socs, do_socs};

}  // namespace cubesim::cli
