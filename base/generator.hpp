#pragma once

#include <coroutine>
#include <iterator>
#include <memory>
#include <utility>

namespace cubesim {

/// A coroutine that yields references, as C++23's std::generator does. Each is valid until the next is asked for.
template <class Value>
class Generator {
public:
    struct promise_type {
        Value* current = nullptr;

        Generator get_return_object() { return Generator(Handle::from_promise(*this)); }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(Value& value) {
            current = std::addressof(value);
            return {};
        }
        void return_void() { current = nullptr; }
        void unhandled_exception() { throw; }
    };

    struct Iterator {
        Generator* generator;
        Value* current;

        Value& operator*() const { return *current; }
        void operator++() { current = generator->next(); }
        bool operator==(std::default_sentinel_t /*end*/) const { return current == nullptr; }
    };

    Generator(Generator&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    ~Generator() {
        if (handle_) handle_.destroy();
    }

    /// Null at the end.
    Value* next() {
        if (!handle_.done()) handle_.resume();
        return handle_.promise().current;
    }

    Iterator begin() { return {this, next()}; }
    std::default_sentinel_t end() { return {}; }

private:
    using Handle = std::coroutine_handle<promise_type>;

    explicit Generator(Handle handle) : handle_(handle) {}

    Handle handle_;
};

}  // namespace cubesim
