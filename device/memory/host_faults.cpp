// Says why, when the host touches memory that it may not.
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

#include "device/handles.hpp"
#include "device/memory/address_space.hpp"

namespace cubesim::device {
namespace {

struct FaultReasons {
    std::mutex turn;  ///< safe in the handler, since no code that holds it can fault
    RangeMap<std::string_view> reasons;
    struct sigaction programs_action{};
};

void print_reason(FaultReasons& known, Pointer address) {
    const std::scoped_lock turn(known.turn);
    const auto found = known.reasons.find(address);
    if (found == known.reasons.end()) return;
    const auto piece = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
    const std::array line{piece("cubesim: error: "), piece(found->second), piece("\n")};
    [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, line.data(), line.size());
}

void on_segmentation_fault(int signal, siginfo_t* details, void* context) {
    auto& known = immortal<FaultReasons>();
    const bool is_fault = details->si_code > 0;  // and not sent by kill
    if (is_fault) print_reason(known, number_of(details->si_addr));
    const struct sigaction& next = known.programs_action;
    if (next.sa_handler == SIG_DFL || next.sa_handler == SIG_IGN) {
        sigaction(signal, &next, nullptr);
        if (!is_fault) raise(signal);  // a fault repeats by itself
    } else if ((next.sa_flags & SA_SIGINFO) != 0) {
        next.sa_sigaction(signal, details, context);
    } else {
        if ((next.sa_flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
        next.sa_handler(signal);
    }
}

}  // namespace

void explain_faults(const Range& range, std::string_view reason) {
    auto& known = immortal<FaultReasons>();
    [[maybe_unused]] static const int installed = [&] {
        struct sigaction action{};
        action.sa_sigaction = on_segmentation_fault;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK;
        return sigaction(SIGSEGV, &action, &known.programs_action);
    }();
    const std::scoped_lock turn(known.turn);
    known.reasons.set({range, reason});
}

}  // namespace cubesim::device
