// TPipe, which hands out a core's memory and flags, and its buffers and queues. The runtime keeps their state.
#pragma once

#include "tensors.h"

namespace cubesim::ascendc::detail {

/// Where the tensors of a TQue come from, and where they go.
constexpr AscendC::TPosition source_of(AscendC::TPosition position) {
    using AscendC::TPosition;
    switch (position) {
        case TPosition::A2: return TPosition::A1;
        case TPosition::B2: return TPosition::B1;
        case TPosition::C2:
        case TPosition::C2PIPE2GM: return TPosition::C1;
        case TPosition::CO1:
        case TPosition::VECOUT:
        case TPosition::VECCALC: return position;
        default: return TPosition::GM;
    }
}
constexpr AscendC::TPosition target_of(AscendC::TPosition position) {
    using AscendC::TPosition;
    return position == TPosition::CO1 ? TPosition::CO2 : position == TPosition::VECOUT ? TPosition::GM : position;
}

}  // namespace cubesim::ascendc::detail

namespace AscendC {

class TPipe;

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind {
    using Action = cubesim_calls::UseQueue::Action;
    static constexpr TPosition position = GetPhyType(to) == Hardware::GM ? from : to;

public:
    template <class T>
    CUBESIM_API LocalTensor<T> AllocTensor() {
        return take<T>(Action::alloc);
    }
    template <class T>
    CUBESIM_API bool EnQue(const LocalTensor<T>& tensor) {
        return give(Action::enque, tensor);
    }
    template <class T>
    CUBESIM_API LocalTensor<T> DeQue() {
        return take<T>(Action::deque);
    }
    template <class T>
    CUBESIM_API void FreeTensor(const LocalTensor<T>& tensor) {
        give(Action::free, tensor);
    }
    CUBESIM_API void FreeAllEvent() { use(Action::await_frees); }

    CUBESIM_API int32_t GetTensorCountInQue() { return use(Action::count_enqueued); }
    CUBESIM_API bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    CUBESIM_API bool VacantInQue() { return GetTensorCountInQue() < depth; }
    CUBESIM_API bool HasIdleBuffer() { return use(Action::count_idle) > 0; }

private:
    friend TPipe;

    CUBESIM_API int32_t use(Action action, cubesim_calls::Buffer* buffer = nullptr) {
        return static_cast<int32_t>(cubesim_detail::issue(cubesim_calls::UseQueue{action, number_, buffer}));
    }
    template <class T>
    CUBESIM_API LocalTensor<T> take(Action action) {
        cubesim_calls::Buffer buffer;
        use(action, &buffer);
        return {position, buffer};
    }
    template <class T>
    CUBESIM_API bool give(Action action, const LocalTensor<T>& tensor) {
        cubesim_calls::Buffer buffer{tensor.operand().buffer};
        use(action, &buffer);
        return true;
    }

    int32_t number_ = 0;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<cubesim_detail::source_of(position), cubesim_detail::target_of(position), depth, mask> {};

template <TPosition position = TPosition::LCM>
class TBuf {
public:
    template <class T>
    LocalTensor<T> Get() const {
        return {is_initialized_ ? position : TPosition::MAX, buffer_};
    }
    template <class T>
    LocalTensor<T> Get(uint32_t elements) const {
        return GetWithOffset<T>(elements, 0);
    }
    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t byte_offset) const {
        LocalTensor<T> part = Get<uint8_t>()[byte_offset].template ReinterpretCast<T>();
        part.SetSize(elements);
        return part;
    }
    /// A TBuf has no flags, so these do nothing.
    template <class T>
    void FreeTensor(const LocalTensor<T>& /*tensor*/) const {}
    template <class T>
    LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }

private:
    friend TPipe;

    cubesim_calls::Buffer buffer_;
    bool is_initialized_ = false;
};

class TPipe {
    using Control = cubesim_calls::ControlPipe;
    using EventId = cubesim_calls::UseEventId;

public:
    CUBESIM_API TPipe() { Init(); }
    CUBESIM_API ~TPipe() {
        if (is_open_) Destroy();
    }

    CUBESIM_API void Init() {
        cubesim_detail::issue(Control{Control::Action::open});
        is_open_ = true;
        *current() = this;
    }
    CUBESIM_API void Destroy() {
        cubesim_detail::issue(Control{Control::Action::destroy});
        is_open_ = false;
    }
    CUBESIM_API void Reset() { cubesim_detail::issue(Control{Control::Action::reset}); }

    template <TPosition from, TPosition to, int32_t depth, auto mask>
    CUBESIM_API bool InitBuffer(TQueBind<from, to, depth, mask>& queue, uint8_t buffers, uint32_t bytes) {
        const cubesim_calls::InitQueue call{from, to, depth, buffers, in_blocks(bytes)};
        queue.number_ = static_cast<int32_t>(cubesim_detail::issue(call));
        return true;
    }
    template <TPosition position>
    CUBESIM_API bool InitBuffer(TBuf<position>& buffer, uint32_t bytes) {
        const cubesim_calls::Reserve call{GetPhyType(position), in_blocks(bytes)};
        buffer.buffer_ = {cubesim_calls::no_buffer, static_cast<uint32_t>(cubesim_detail::issue(call)), call.bytes};
        return buffer.is_initialized_ = true;
    }

    CUBESIM_API TEventID FetchEventID(HardEvent event) { return use({EventId::Action::fetch, event, 0}); }
    template <HardEvent event>
    CUBESIM_API TEventID FetchEventID() {
        return FetchEventID(event);
    }
    template <HardEvent event>
    CUBESIM_API TEventID AllocEventID() {
        return use({EventId::Action::alloc, event, 0});
    }
    template <HardEvent event>
    CUBESIM_API void ReleaseEventID(TEventID id) {
        use({EventId::Action::release, event, id});
    }

    /// Where the runtime keeps this core's latest pipe.
    CUBESIM_API static TPipe** current() {
        return reinterpret_cast<TPipe**>(cubesim_detail::issue(cubesim_calls::Ask{cubesim_calls::Question::pipe_slot}));
    }

private:
    static constexpr uint32_t in_blocks(uint32_t bytes) {
        return bytes > UINT32_MAX - 31 ? bytes : (bytes + 31) / 32 * 32;
    }
    CUBESIM_API static TEventID use(const EventId& call) { return static_cast<TEventID>(cubesim_detail::issue(call)); }

    bool is_open_ = false;
};

}  // namespace AscendC

CUBESIM_API AscendC::TPipe* GetTPipePtr() { return *AscendC::TPipe::current(); }

namespace AscendC {
using ::GetTPipePtr;
}
