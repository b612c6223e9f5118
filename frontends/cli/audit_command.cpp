#include <algorithm>

#include "frontends/cli/command.hpp"
#include "studies/audit/audit.hpp"

namespace cubesim::cli {
namespace {

void declare_audit(Arguments& arguments) {
    arguments.accept(study_named("audit"));
    arguments.accept("all", "", "print every finding, not only the first few of each check");
}

void print_linears(const std::vector<AuditedLinears>& linears) {
    Table rows{{"Layer", "Scheme", "Count", "Weight scales"}};
    for (const auto& [name, scheme, count, minimum, largest] : linears) {
        rows.push_back({text_of(name), text_of(scheme), fmt::to_string(count),
                        largest > 0 ? fmt::format("{:.3g} to {:.3g}", minimum, largest) : ""});
    }
    print_table(rows);
}

void print_findings(const std::vector<AuditFinding>& findings, Count max_per_check) {
    for (auto first = findings.begin(); first != findings.end();) {
        const auto end = std::find_if(first, findings.end(), [&](const AuditFinding& finding) {
            return finding.check != first->check || finding.severity != first->severity;
        });
        const Count count = end - first;
        for (const AuditFinding& finding : std::span(first, std::min(count, max_per_check)))
            fmt::print("{}: {}: {}\n", name_of(finding.severity), text_of(finding.tensor), text_of(finding.message));
        if (count > max_per_check) {
            fmt::print("  and {}{} more from the check `{}`; --all prints them\n",
                       count == AuditFindings::max_per_check ? "at least " : "", count - max_per_check, first->check);
        }
        first = end;
    }
}

void print_audit(const Audit& audit, bool all_findings) {
    constexpr Count usually_shown = 5;
    fmt::print("{} on {}, {}, {}\n", text_of(audit.folder), text_of(audit.soc), name_of(audit.dtype),
               parallelism_text(audit.parallel));
    print_line("Format", "{}; {} tensors, {:.3g} GB in {} file{}; the weights were {}read", name_of(audit.format),
               audit.tensors, audit.bytes / 1e9, audit.files, audit.files == 1 ? "" : "s",
               audit.weights_read ? "" : "not ");
    for (const auto& [use, count, first] : audit.uses) {
        if (use != StoredUse::loaded) print_line("Tensors", "{} {}, such as {}", count, name_of(use), text_of(first));
    }
    fmt::print("\n");
    print_linears(audit.linears);
    fmt::print("\n");
    print_findings(audit.findings, all_findings ? AuditFindings::max_per_check : usually_shown);
    print_line("Result", "{} error{}, {} warning{}", audit.error_count, audit.error_count == 1 ? "" : "s",
               audit.warning_count, audit.warning_count == 1 ? "" : "s");
}

Exit do_audit(const Arguments& arguments) {
    const std::vector<std::string> folder = arguments.words(1);
    if (folder.empty()) throw InputError("give the checkpoint's folder: cubesim audit FOLDER");
    AuditOptions options{.progress = WatchedWorkers(arguments).progress};
    const Request request = read_options(arguments.fields(), options);
    const Audit result = audit(folder.front(), platform_of(request), options);
    if (arguments.has("json")) {
        print_json(audit_document(result));
    } else {
        print_audit(result, arguments.has("all"));
    }
    return result.error_count > 0 ? Exit::comparison_failed : Exit::done;
}

}  // namespace

const Command audit_command{"audit", "say what will go wrong when a quantized checkpoint is served",
                            "  cubesim audit Qwen3-32B-W8A8 --soc 910B4 --tp 4 --dtype bfloat16", declare_audit,
                            do_audit};

}  // namespace cubesim::cli
