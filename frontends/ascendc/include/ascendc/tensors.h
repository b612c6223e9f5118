// Views of global memory and of a core's buffers.
#pragma once

#include "detail.h"

namespace cubesim::ascendc::detail {

/// The scalar unit's way to an element. An int4 is half of the byte that it reads and writes.
template <class T>
CUBESIM_API T get_value(calls::Operand tensor, uint64_t index) {
    tensor.address += bytes_for<T>(index);
    const uint64_t bits = issue(calls::GetValue{tensor});
    if constexpr (type_of<T> == calls::Type::int4) return static_cast<int>(bits >> index % 2 * 4);
    return from_bits<T>(bits);
}

template <class T>
CUBESIM_API void set_value(calls::Operand tensor, uint64_t index, T value) {
    tensor.address += bytes_for<T>(index);
    uint64_t bits = bits_of(value);
    if constexpr (type_of<T> == calls::Type::int4)
        bits = bits << index % 2 * 4 | (issue(calls::GetValue{tensor}) & 0xF0 >> index % 2 * 4);
    issue(calls::SetValue{tensor, bits});
}

/// What `tensor(index)` gives in place of a reference.
template <class T>
struct Element {
    calls::Operand tensor;
    uint64_t index;

    CUBESIM_API operator T() const { return get_value<T>(tensor, index); }
    CUBESIM_API void operator=(T value) const { set_value(tensor, index, value); }
    CUBESIM_API void operator=(const Element& other) const { *this = static_cast<T>(other); }
};

}  // namespace cubesim::ascendc::detail

namespace AscendC {

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ = 1, WRITE, RW };

template <class T>
using PrimT = T;

template <class T>
class GlobalTensor {
    using Value = std::remove_cv_t<T>;

public:
    using PrimType = T;

    void SetGlobalBuffer(T* start, uint64_t elements = 0) {
        base_ = address_ = reinterpret_cast<uint64_t>(start);
        size_ = elements;
        uncached_ = 0;
    }
    T* GetPhyAddr(uint64_t offset = 0) const {
        return reinterpret_cast<T*>(address_ + cubesim_detail::bytes_for<T>(offset));
    }
    uint64_t GetSize() const { return size_; }

    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor rest = *this;
        rest.address_ += cubesim_detail::bytes_for<T>(offset);
        rest.size_ = size_ > offset ? size_ - offset : 0;
        return rest;
    }
    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.address_ = address_;
        other.base_ = base_;
        other.size_ = cubesim_detail::elements_in<U>(cubesim_detail::bytes_for<T>(size_));
        other.uncached_ = uncached_;
        return other;
    }

    CUBESIM_API Value GetValue(uint64_t index) const { return cubesim_detail::get_value<Value>(operand(), index); }
    CUBESIM_API void SetValue(uint64_t index, Value value) const { cubesim_detail::set_value(operand(), index, value); }
    cubesim_detail::Element<Value> operator()(uint64_t index) const { return {operand(), index}; }

    template <CacheRwMode uses = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) {
        uncached_ = mode == CacheMode::CACHE_MODE_DISABLE ? static_cast<uint8_t>(uses) : 0;
    }

    cubesim_calls::Operand operand(CacheRwMode use = CacheRwMode::READ) const {
        return {address_, base_, Hardware::GM, cubesim_detail::type_of<T>,
                (uncached_ & static_cast<uint8_t>(use)) != 0};
    }

private:
    template <class>
    friend class GlobalTensor;

    uint64_t address_ = 0;
    uint64_t base_ = 0;
    uint64_t size_ = 0;
    uint8_t uncached_ = 0;  ///< the bits of a CacheRwMode
};

template <class T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() = default;
    LocalTensor(TPosition position, uint32_t address, uint32_t elements)
        : LocalTensor(position, {cubesim_calls::no_buffer, address, bytes_for(elements)}) {}
    LocalTensor(TPosition position, const cubesim_calls::Buffer& buffer)
        : position_(position),
          address_(buffer.start),
          bytes_(buffer.bytes),
          end_(buffer.start + buffer.bytes),
          buffer_(buffer.number) {}

    uint64_t GetPhyAddr(uint32_t offset = 0) const { return address_ + bytes_for(offset); }
    int32_t GetPosition() const { return static_cast<int32_t>(position_); }
    uint32_t GetSize() const { return static_cast<uint32_t>(cubesim_detail::elements_in<T>(bytes_)); }
    uint32_t GetLength() const { return bytes_; }
    void SetSize(uint32_t elements) { bytes_ = bytes_for(elements); }
    void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }

    LocalTensor operator[](uint32_t offset) const {
        LocalTensor rest = *this;
        rest.address_ += bytes_for(offset);
        rest.bytes_ -= bytes_for(offset);
        return rest;
    }
    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> other(position_, {buffer_, address_, bytes_});
        other.end_ = end_;
        return other;
    }

    CUBESIM_API T GetValue(uint32_t index) const { return cubesim_detail::get_value<T>(operand(), index); }
    template <class Value>
    CUBESIM_API void SetValue(uint32_t index, Value value) const {
        cubesim_detail::set_value(operand(), index, static_cast<T>(value));
    }
    cubesim_detail::Element<T> operator()(uint32_t index) const { return {operand(), index}; }

    cubesim_calls::Operand operand() const {
        return {address_, end_, GetPhyType(position_), cubesim_detail::type_of<T>, false, buffer_};
    }

private:
    template <class>
    friend class LocalTensor;

    static uint32_t bytes_for(uint32_t elements) {
        return static_cast<uint32_t>(cubesim_detail::bytes_for<T>(elements));
    }

    TPosition position_ = TPosition::MAX;
    uint32_t address_ = 0;
    uint32_t bytes_ = 0;
    uint32_t end_ = 0;  ///< of its buffer
    int32_t buffer_ = cubesim_calls::no_buffer;
};

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
    static constexpr TPosition positions[8] = {TPosition::GM, TPosition::VECCALC, TPosition::A1, TPosition::A2,
                                               TPosition::B2, TPosition::CO1,     TPosition::C2, TPosition::C2PIPE2GM};

public:
    template <TPosition position, class T>
    LocalTensor<T> Alloc(uint32_t elements) {
        static_assert(GetPhyType(position) == memory, "this position lies in another memory than the allocator's");
        const LocalTensor<T> tensor(position, next_, elements);
        next_ += tensor.GetLength();
        return tensor;
    }
    template <TPosition position, class T, uint32_t elements>
    LocalTensor<T> Alloc() {
        return Alloc<position, T>(elements);
    }
    template <class T>
    LocalTensor<T> Alloc(uint32_t elements) {
        constexpr TPosition position = positions[static_cast<int>(memory)];
        return Alloc<position, T>(elements);
    }
    template <class T, uint32_t elements>
    LocalTensor<T> Alloc() {
        return Alloc<T>(elements);
    }
    uint32_t GetCurAddr() const { return next_; }

private:
    uint32_t next_ = 0;
};

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine lines, DcciDst = DcciDst::CACHELINE_OUT>
CUBESIM_API void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor) {
    cubesim_detail::issue(cubesim_calls::FlushCache{tensor.operand(), lines == CacheLine::ENTIRE_DATA_CACHE});
}

}  // namespace AscendC
