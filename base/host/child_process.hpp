// Another program, run to its end.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cubesim {

class ChildProcess {
public:
    enum class Output : std::uint8_t { shown, kept };

    struct Result {
        int status = 0;  ///< as a shell gives it
        std::string out;
        std::string errors;
    };

    /// Starts `command`, whose first word is looked for on the PATH. Throws InputError if it cannot.
    explicit ChildProcess(const std::vector<std::string>& command, Output output = Output::kept);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    Result wait();

private:
    int await_status();

    pid_t id_ = 0;
    int out_ = -1;  ///< a file in memory, so that the child never waits for us to read
    int errors_ = -1;
};

}  // namespace cubesim
