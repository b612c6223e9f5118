#include "device/run_output.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim::device {
namespace {

struct LiveProcess : ProcessId {
    Count parent = 0;
};

struct OutputRecord {
    ProcessId run;     ///< the first to join, for as long as it lives
    ProcessId writer;  ///< the run that added the last entry
    Count entries = 0;
    double written_s = 0;  ///< on the wall clock, since the record outlives a reboot
};

std::string process_file(Count id, std::string_view name) {
    std::string text;
    std::ifstream file(fmt::format("/proc/{}/{}", id, name));
    for (std::string line; std::getline(file, line);) text += line;
    return text;
}

std::optional<LiveProcess> live_process(Count id) {
    const std::string status = process_file(id, "stat");
    const std::vector<std::string_view> fields =
        split(trimmed(std::string_view(status).substr(status.rfind(')') + 1)), ' ');
    constexpr std::size_t state = 0, parent = 1, start = 19;  // see proc(5)
    if (fields.size() <= start || fields[state] == "Z") return std::nullopt;
    return LiveProcess{{id, parse_integer(fields[start], "stat")}, parse_integer(fields[parent], "stat")};
}

/// Read when the library is loaded, since a program may fork before its first call.
const LiveProcess loading_process = live_process(getpid()).value_or(LiveProcess{{getpid()}});

/// Python's multiprocessing has started it, so it works for its parent however that came by its variables.
bool is_python_worker(const ProcessId& process) {
    return process_file(process.id, "cmdline").find("from multiprocessing.") != std::string::npos;
}

ProcessId outermost_with(const char* variable) {
    const char* value = std::getenv(variable);
    const std::string entry = fmt::format("{0}{1}={2}{0}", '\0', variable, value != nullptr ? value : "");
    LiveProcess outermost = loading_process;
    while (const std::optional<LiveProcess> parent = live_process(outermost.parent)) {
        const bool has_variable = ('\0' + process_file(parent->id, "environ")).find(entry) != std::string::npos;
        if (!has_variable && !is_python_worker(outermost)) break;
        outermost = *parent;
    }
    return {outermost.id, outermost.start};
}

double seconds_on(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

/// The end of the tick in which it started, on the wall clock.
double started_s(const ProcessId& process) {
    return seconds_on(CLOCK_REALTIME) - seconds_on(CLOCK_BOOTTIME) +
           static_cast<double>(process.start + 1) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

/// The same for every name of a file, even one that does not exist yet, and for every name of a pipe.
std::string identity_of(const std::filesystem::path& path) {
    if (struct stat found{}; stat(path.c_str(), &found) == 0 && !S_ISREG(found.st_mode))
        return fmt::format("{}:{}", found.st_dev, found.st_ino);
    std::error_code error;
    const std::filesystem::path canonical = std::filesystem::weakly_canonical(path, error);
    return error ? path : canonical;
}

[[noreturn]] void refuse_record(const std::filesystem::path& path, int error) {
    throw InputError("cannot use {}: {}; a profile or a trace needs a folder of its own in /tmp, or else in TMPDIR",
                     path.string(), std::generic_category().message(error));
}

/// TMPDIR comes second, since job runners give each process of a run its own.
std::filesystem::path shared_temporary_folder() {
    const char* chosen = std::getenv("TMPDIR");
    return access("/tmp", W_OK) == 0 || chosen == nullptr ? "/tmp" : chosen;
}

}  // namespace

RunOutput::RunOutput(const std::filesystem::path& path, const char* variable) : run_(outermost_with(variable)) {
    const std::filesystem::path folder = shared_temporary_folder() / fmt::format("cubesim-{}", geteuid());
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) refuse_record(folder, errno);
    if (struct stat found{}; lstat(folder.c_str(), &found) != 0 || found.st_uid != geteuid())
        refuse_record(folder, EACCES);
    record_ = folder / fmt::format("{:x}", std::hash<std::string>()(identity_of(path)));
    add(nullptr);
}

void RunOutput::add(const std::function<void(Count earlier)>& write) const {
    const int file = open(record_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) refuse_record(record_, errno);
    const std::unique_ptr<const int, void (*)(const int*)> closed(&file, [](const int* open) { close(*open); });
    while (flock(file, LOCK_EX) != 0) {
        if (errno != EINTR) refuse_record(record_, errno);
    }
    OutputRecord record;
    const auto save = [&] {
        if (pwrite(file, &record, sizeof(record), 0) != sizeof(record)) refuse_record(record_, errno);
    };
    if (pread(file, &record, sizeof(record), 0) != sizeof(record)) save();
    if (record.run != run_ && live_process(record.run.id) != std::optional(record.run)) record.run = run_;
    if (!write) return save();
    const bool is_of_earlier_run =
        record.writer != record.run && record.written_s <= std::min(started_s(record.run), started_s(run_));
    const Count earlier = is_of_earlier_run ? 0 : record.entries;
    write(earlier);
    record = {record.run, record.run, earlier + 1, seconds_on(CLOCK_REALTIME)};
    save();
}

void join_runs_of_environment() {
    for (const char* variable : {"CUBESIM_PROFILE", "CUBESIM_TRACE"}) {
        const char* path = std::getenv(variable);
        if (path == nullptr || *path == '\0') continue;
        try {
            const RunOutput joined(std::filesystem::absolute(path), variable);
        } catch (const std::runtime_error&) {
            return;  // the first launch reports it
        }
    }
}

}  // namespace cubesim::device
