#include "frontends/cli/command.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files/output_files.hpp"
#include "base/files/tensor_file.hpp"
#include "studies/verify/dump.hpp"

namespace cubesim::cli {

void print_warnings(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) fmt::print(stderr, "cubesim: warning: {}\n", text_of(warning));
}

void print_json(const Json& document) { fmt::print("{}\n", json_text(document, 1)); }

void show(const Arguments& arguments, const Json& document, void (*print)(const Json&)) {
    print_warnings(document.value("warnings", std::vector<std::string>()));
    if (arguments.has("json")) return print_json(document);
    print(document);
}

std::string text_of(const Json& value) {
    std::string text = value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
    return text;
}

void print_table(const Table& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    std::vector<bool> numeric(widths.size(), true);
    for (const auto& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size());
            if (&row != &rows.front() && row[column].find_first_not_of("0123456789.+-%") != std::string::npos)
                numeric[column] = false;
        }
    }
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column) {
            line += numeric[column] ? fmt::format("{:>{}}  ", row[column], widths[column])
                                    : fmt::format("{:<{}}  ", row[column], widths[column]);
        }
        fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void check_outputs(const Arguments& arguments, const std::vector<std::string>& outputs,
                   std::vector<std::string> inputs) {
    std::vector<std::filesystem::path> paths;
    paths.reserve(outputs.size());
    for (const std::string& option : outputs) paths.emplace_back(arguments.text(option));
    check_output_files(arguments, paths, std::move(inputs));
}

void check_output_files(const Arguments& arguments, const std::vector<std::filesystem::path>& paths,
                        std::vector<std::string> inputs) {
    std::vector<std::string> input_options{"offset", "bank", "soc"};
    for (const TensorSlot& slot : offered_slots())
        input_options.push_back(option_name(slot.is_output() ? dump_name(slot) : std::string(slot.name)));
    for (const std::string& option : input_options) {
        for (const std::string& name : arguments.all(option)) inputs.push_back(file_of_tensor(name));
    }
    for (const auto& [name, value] : fields_from_variables(arguments.fields(), {Topic::chip, Topic::software}))
        inputs.push_back(value);
    require_writable(paths, {inputs.begin(), inputs.end()});
}

WatchedWorkers::WatchedWorkers(const Arguments& arguments) {
    Fields threads;
    for (const std::string& text : arguments.all("threads")) threads.emplace_back("threads", text);
    count = request_from(threads, {Topic::threads}).values.threads;
    if (isatty(STDERR_FILENO) == 0) return;
    progress = [shown = -1](double share) mutable {
        constexpr int width = 40;
        const auto percent = static_cast<int>(100 * share);
        if (percent != std::exchange(shown, percent))
            fmt::print(stderr, "\r[{:<{}}] {:3}%", std::string(percent * width / 100, '#'), width, percent);
    };
}

WatchedWorkers::~WatchedWorkers() {
    if (progress) std::fputs("\r\033[K", stderr);
}

}  // namespace cubesim::cli
