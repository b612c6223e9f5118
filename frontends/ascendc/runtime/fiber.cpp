#include "frontends/ascendc/runtime/fiber.hpp"

#include <sys/mman.h>

#include <new>
#include <utility>
#include <vector>

#include "device/handles.hpp"

namespace cubesim::ascendc {
namespace {

/// Wide, so that a large array does not reach across it.
constexpr Bytes guard_bytes = 16 * mib;

/// Those of ended fibers. Fresh ones would cost page faults.
struct SpareStacks : std::vector<std::byte*> {};

std::byte* take_stack() {
    auto& spare = device::immortal<SpareStacks>();
    if (!spare.empty()) {
        std::byte* stack = spare.back();
        spare.pop_back();
        return stack;
    }
    void* start = mmap(nullptr, guard_bytes + Fiber::stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto* guard = static_cast<std::byte*>(start);
    if (start == MAP_FAILED || mprotect(guard + guard_bytes, Fiber::stack_bytes, PROT_READ | PROT_WRITE) != 0)
        throw std::bad_alloc();
    return guard;
}

thread_local Fiber* resumed_fiber = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), guard_(take_stack()) {
    getcontext(&own_);
    own_.uc_stack = {.ss_sp = guard_ + guard_bytes, .ss_size = stack_bytes};
    own_.uc_link = &resumer_;
    makecontext(&own_, start, 0);
}

Fiber::~Fiber() { device::immortal<SpareStacks>().push_back(guard_); }

void Fiber::resume() {
    resumed_fiber = this;
    swapcontext(&resumer_, &own_);
}

void Fiber::start() {
    Fiber& fiber = *resumed_fiber;
    fiber.body_();
    fiber.has_ended_ = true;
}

bool Fiber::is_in_guard(const void* address) const { return address >= guard_ && address < guard_ + guard_bytes; }

}  // namespace cubesim::ascendc
