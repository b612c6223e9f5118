#include "base/host/child_process.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.hpp"

namespace cubesim {
namespace {

std::string whole_text_of(int file) {
    std::string text(std::max<off_t>(lseek(file, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
    return text;
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, Output output) {
    std::vector<char*> words(command.size() + 1);
    std::ranges::transform(command, words.begin(), [](const auto& word) { return const_cast<char*>(word.c_str()); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output == Output::kept) {
        out_ = memfd_create("out", MFD_CLOEXEC);
        errors_ = memfd_create("errors", MFD_CLOEXEC);
        posix_spawn_file_actions_adddup2(&actions, out_, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, errors_, STDERR_FILENO);
    }
    const int error = posix_spawnp(&id_, words.front(), &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return;
    close(out_);
    close(errors_);
    throw InputError("cannot run {}: {}", command.front(), std::generic_category().message(error));
}

ChildProcess::~ChildProcess() {
    if (id_ != 0) await_status();
    close(out_);
    close(errors_);
}

int ChildProcess::await_status() {
    int status = 0;
    const pid_t id = std::exchange(id_, 0);
    while (waitpid(id, &status, 0) < 0 && errno == EINTR) continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

ChildProcess::Result ChildProcess::wait() { return {await_status(), whole_text_of(out_), whole_text_of(errors_)}; }

}  // namespace cubesim
