#include "base/files/output_files.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <list>
#include <set>
#include <system_error>

#include "base/error.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_output(const fs::path& path, int error) {
    throw InputError("cannot write {}: {}", path.string(), std::generic_category().message(error));
}

bool is_stream(const fs::path& path) {
    std::error_code absent;
    return fs::is_other(fs::status(path, absent));
}

/// Where the file lies once links are followed.
fs::path final_path(const fs::path& path) {
    std::error_code error;
    fs::path target = fs::weakly_canonical(fs::current_path() / path, error);
    if (error) refuse_output(path, error.value());
    return target;
}

void write_pieces(const OutputFile& output, const fs::path& path, const char* mode) {
    std::FILE* file = std::fopen(path.c_str(), mode);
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
        write_pieces(output_, path_, "wx");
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

}  // namespace

void require_writable(const fs::path& path) {
    if (is_stream(path)) return;
    const fs::path target = final_path(path);
    if (fs::is_directory(target) || !target.has_filename()) refuse_output(path, EISDIR);
    if (access(target.parent_path().c_str(), W_OK) != 0) refuse_output(path, errno);
    if (fs::exists(target) && access(target.c_str(), W_OK) != 0) refuse_output(path, errno);
}

void require_writable(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
    std::set<fs::path> taken;
    for (const fs::path& input : inputs) {
        if (std::error_code absent; fs::is_regular_file(input, absent)) taken.insert(final_path(input));
    }
    for (const fs::path& output : outputs) {
        if (output.empty() || is_stream(output)) continue;
        require_writable(output);
        if (!taken.insert(final_path(output)).second)
            throw InputError("an output would replace {}, which this command also uses", output.string());
    }
}

void replace_files(const std::vector<OutputFile>& files) {
    for (const OutputFile& file : files) {
        require_writable(file.path);
        if (is_stream(file.path)) write_pieces(file, file.path, "w");
    }
    const DeferredSignals deferred;
    std::list<Draft> drafts;
    for (const OutputFile& file : files) {
        if (!is_stream(file.path)) drafts.emplace_back(file).write();
    }
    for (const Draft& draft : drafts) draft.publish();
}

}  // namespace cubesim
