#include "base/host/workers.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <boost/interprocess/anonymous_shared_memory.hpp>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <list>
#include <system_error>

#include "base/error.hpp"
#include "base/host/parallel.hpp"

namespace cubesim {
namespace {

using Work = std::function<Json(Count)>;

constexpr int poll_milliseconds = 100;

/// Takes tasks from a shared counter, and sends each result down a pipe as one line.
class WorkerProcess {
public:
    WorkerProcess(std::atomic<Count>& next, Count tasks, const Work& work) {
        std::array<int, 2> ends{};
        const pid_t parent = getpid();
        pid_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
        if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
        if (pid_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            const InterruptPoller left_to_the_parent([] {});  // its poll may want a lock that no thread here would free
            if (getppid() == parent) serve(ends[1], next, tasks, work);
            _exit(0);
        }
        close(ends[1]);
        pipe_ = ends[0];
    }
    ~WorkerProcess() {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
        close(pipe_);
    }
    WorkerProcess(const WorkerProcess&) = delete;

    pollfd readable() const { return {finished_ ? -1 : pipe_, POLLIN, 0}; }

    /// Returns how many results have arrived.
    Count receive(std::vector<Json>& results) {
        std::array<char, 64 * kib> piece{};
        const ssize_t size = read(pipe_, piece.data(), piece.size());
        finished_ = size == 0;
        if (size > 0) pending_.append(piece.data(), size);
        Count received = 0;
        for (std::size_t end = 0; (end = pending_.find('\n')) != std::string::npos;
             pending_.erase(0, end + 1), ++received) {
            Json message = Json::parse(pending_.substr(0, end));
            if (message.is_string()) throw ProgramError("{}", message.get<std::string>());
            results.at(message[0].get<std::size_t>()) = std::move(message[1]);
        }
        return received;
    }

private:
    static void serve(int pipe, std::atomic<Count>& next, Count tasks, const Work& work) noexcept {
        try {
            for (Count task = next++; task < tasks; task = next++)
                dprintf(pipe, "%s\n", json_text(Json::array({task, work(task)})).c_str());
        } catch (const std::exception& error) {
            dprintf(pipe, "%s\n", json_text(error.what()).c_str());
        }
    }

    pid_t pid_ = 0;
    int pipe_ = -1;
    bool finished_ = false;
    std::string pending_;
};

}  // namespace

std::vector<Json> Workers::map(Count tasks, const Work& work) const {
    std::vector<Json> results(tasks);
    const auto report = [&](Count done) {
        if (progress) progress(static_cast<double>(done) / tasks);
    };
    const Count processes = std::min<Count>(tasks, count > 0 ? count : usable_processors());
    if (processes <= 1) {
        for (Count task = 0; task < tasks; report(++task)) results[task] = work(task);
        return results;
    }

    const auto shared = boost::interprocess::anonymous_shared_memory(sizeof(std::atomic<Count>));
    auto& next = *new (shared.get_address()) std::atomic<Count>(0);
    std::list<WorkerProcess> workers;
    while (std::ssize(workers) < processes) workers.emplace_back(next, tasks, work);
    for (Count done = 0; done < tasks; report(done)) {
        std::vector<pollfd> pipes;
        for (const WorkerProcess& worker : workers) pipes.push_back(worker.readable());
        if (std::ranges::count(pipes, -1, &pollfd::fd) == processes) throw ProgramError("a worker process was killed");
        poll(pipes.data(), pipes.size(), poll_milliseconds);
        for (auto pipe = pipes.begin(); WorkerProcess & worker : workers) {
            if (pipe++->revents != 0) done += worker.receive(results);
        }
    }
    return results;
}

Workers for_part_of_progress(const Workers& workers, double first, double last) {
    if (!workers.progress) return workers;
    return {workers.count, [=](double share) { workers.progress(first + share * (last - first)); }};
}

}  // namespace cubesim
