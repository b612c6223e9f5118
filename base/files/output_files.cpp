#include "base/files/output_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <list>
#include <optional>
#include <set>
#include <system_error>

#include "base/error.hpp"
#include "base/files/tensor_file.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_output(const fs::path& path, int error) {
    throw InputError("cannot write {}: {}", path.string(), std::generic_category().message(error));
}

/// The folders /proc/PID/fd and /proc/PID/task/TID/fd, whose links stand for files that are open already.
bool lists_descriptors(const fs::path& folder) {
    return folder.filename() == "fd" && folder.string().starts_with("/proc/");
}

/// Where the file lies, or will lie, once links are followed. A link to an open descriptor is where it ends.
fs::path final_path(const fs::path& path) {
    constexpr int max_links = 40;
    fs::path target = fs::current_path() / path;
    for (int links = 0; links < max_links; ++links) {
        std::error_code error;
        const fs::path folder = fs::weakly_canonical(target.parent_path(), error);
        if (error) refuse_output(path, error.value());
        target = folder / target.filename();
        if (lists_descriptors(folder) || !fs::is_symlink(target, error)) return target;
        target = folder / fs::read_symlink(target);
    }
    refuse_output(path, ELOOP);
}

/// A device, a pipe or an open descriptor, which is written on and never replaced.
bool is_stream(const fs::path& path) {
    std::error_code absent;
    return fs::is_other(fs::status(path, absent)) || lists_descriptors(final_path(path).parent_path());
}

/// The N of /dev/stdout, /dev/fd/N and other names for a descriptor of this process.
std::optional<int> own_descriptor(const fs::path& path) {
    const fs::path target = final_path(path);
    if (!lists_descriptors(target.parent_path()) ||
        !target.string().starts_with((fs::canonical("/proc/self") / "").string()))
        return std::nullopt;
    if (std::error_code absent; !fs::is_symlink(target, absent)) refuse_output(path, EBADF);
    return std::stoi(target.filename());
}

/// Opening /dev/stdout anew would give it a position of its own, and later output would overwrite ours.
std::FILE* open_stream(const fs::path& path) {
    const std::optional<int> descriptor = own_descriptor(path);
    if (!descriptor) return std::fopen(path.c_str(), "a");
    std::fflush(stdout);
    return fdopen(dup(*descriptor), "w");
}

/// Closes `file`, which is null if it could not be opened.
void write_pieces(const OutputFile& output, std::FILE* file) {
    if (file == nullptr) refuse_output(output.path, errno);
    int error = 0;
    for (const std::string_view piece : output.pieces) {
        if (!piece.empty() && std::fwrite(piece.data(), 1, piece.size(), file) != piece.size()) error = errno;
    }
    if (std::fclose(file) != 0) error = errno;
    if (error != 0) refuse_output(output.path, error);
}

class Draft {
public:
    explicit Draft(const OutputFile& output) : output_(output), target_(final_path(output.path)) {
        static std::atomic<int> serial = 0;
        path_ = target_.parent_path() / fmt::format(".cubesim-{}-{}.part", getpid(), ++serial);
    }
    ~Draft() { unlink(path_.c_str()); }

    void write() const {
        write_pieces(output_, std::fopen(path_.c_str(), "wx"));
        std::error_code absent;
        if (const fs::file_status old = fs::status(target_, absent); !absent) fs::permissions(path_, old.permissions());
    }
    void publish() const {
        if (std::rename(path_.c_str(), target_.c_str()) != 0) refuse_output(output_.path, errno);
    }

private:
    const OutputFile& output_;
    fs::path target_;
    fs::path path_;
};

/// Keeps Ctrl-C from leaving a draft behind.
class DeferredSignals {
public:
    DeferredSignals() {
        sigset_t deferred;
        sigemptyset(&deferred);
        for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&deferred, signal);
        pthread_sigmask(SIG_BLOCK, &deferred, &callers_);
    }
    ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &callers_, nullptr); }

private:
    sigset_t callers_{};
};

/// The lock is on the folder, because the file itself is replaced and may not exist yet.
class FolderLock {
public:
    explicit FolderLock(const fs::path& file)
        : folder_(open(final_path(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC)) {
        if (folder_ < 0) refuse_output(file, errno);
        while (flock(folder_, LOCK_EX) != 0) {
            if (const int error = errno; error != EINTR) {
                close(folder_);
                refuse_output(file, error);
            }
        }
    }
    ~FolderLock() {
        flock(folder_, LOCK_UN);  // a forked child may hold the descriptor too
        close(folder_);
    }
    FolderLock(const FolderLock&) = delete;
    FolderLock& operator=(const FolderLock&) = delete;

private:
    int folder_;
};

}  // namespace

void require_writable(const fs::path& path) {
    if (const std::optional<int> descriptor = own_descriptor(path)) {
        if ((fcntl(*descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) refuse_output(path, EBADF);
    }
    if (is_stream(path)) return;
    const fs::path target = final_path(path);
    if (fs::is_directory(target) || !target.has_filename()) refuse_output(path, EISDIR);
    if (access(target.parent_path().c_str(), W_OK) != 0) refuse_output(path, errno);
    if (fs::exists(target) && access(target.c_str(), W_OK) != 0) refuse_output(path, errno);
}

void require_writable(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
    std::set<fs::path> taken;
    for (const fs::path& input : inputs) {
        for (const fs::path& file : files_of_tensor(input)) {
            if (std::error_code absent; fs::is_regular_file(file, absent)) taken.insert(final_path(file));
        }
    }
    for (const fs::path& output : outputs) {
        if (output.empty()) continue;
        require_writable(output);
        if (!is_stream(output) && !taken.insert(final_path(output)).second)
            throw InputError("an output would replace {}, which this command also uses", output.string());
    }
}

void replace_files(const std::vector<OutputFile>& files) {
    for (const OutputFile& file : files) require_writable(file.path);
    for (const OutputFile& file : files) {
        if (is_stream(file.path)) write_pieces(file, open_stream(file.path));
    }
    const DeferredSignals deferred;
    std::list<Draft> drafts;
    for (const OutputFile& file : files) {
        if (!is_stream(file.path)) drafts.emplace_back(file).write();
    }
    for (const Draft& draft : drafts) draft.publish();
}

void append_to_file(const fs::path& path, std::string_view text) { write_pieces({path, {text}}, open_stream(path)); }

void update_file(const fs::path& path, Bytes limit, const std::function<std::string(const std::string&)>& updated) {
    require_writable(path);
    if (is_stream(path)) return replace_file(path, updated(""));
    const FolderLock lock(path);
    replace_file(path, updated(fs::exists(path) ? read_text_file(path, limit) : ""));
}

}  // namespace cubesim
