// What one core of a quantizer issues. These kernels use only the vector unit, and order it with a barrier after
// nearly every instruction.
#pragma once

#include <functional>
#include <memory>

#include "kernels/toolkit/assembler.hpp"
#include "kernels/toolkit/span.hpp"
#include "model/isa/program.hpp"

namespace cubesim::quantizer {

inline constexpr Channel input_channel{Pipe::mte2, Pipe::vector, "x ready", "x free"};
inline constexpr Channel output_channel{Pipe::vector, Pipe::mte3, "y ready", "y free"};

/// The rows of a matrix in global memory, and copies of a part of it to and from UB.
struct RowsInMemory {
    Address start;
    Elements columns = 0;
    Bytes element = 1;

    /// In UB, rows lie `pitch` apart. Where they follow one another on both sides, one burst moves them all.
    Copy load(Bytes ub, Span rows, Span part, Bytes pitch) const;
    Copy store(Bytes ub, Span rows, Span part, Bytes pitch) const;
};

/// A subclass lays out UB as it is constructed, and then writes its instructions one pass at a time.
class CoreKernel {
public:
    CoreKernel(const CoreKernel&) = delete;
    CoreKernel& operator=(const CoreKernel&) = delete;
    virtual ~CoreKernel() = default;

    static Stream stream(std::unique_ptr<CoreKernel> kernel, Count start_up_instructions);

    Bytes ub_bytes() const { return ub_.used(); }

protected:
    explicit CoreKernel(Family family) : code_(family) {}

    virtual Count passes() const = 0;
    virtual void begin() {}
    virtual void pass(Count index) = 0;
    /// WAITs for the flags that are still set.
    virtual void finish() {}

    // Each of these is one instruction and its barrier. Lanes are float32 unless a type is named.
    void vector(const VectorOp& op);
    void cast(Bytes dst, DType to, Bytes src, DType from, Elements lanes, Rounding rounding = Rounding::even);
    void combine(VectorOpcode opcode, Bytes dst, VectorOperand a, VectorOperand b, Elements lanes);
    void with_scalar(VectorOpcode opcode, Bytes dst, Bytes src, Scalar scalar, Elements lanes,
                     DType dtype = DType::float32);
    void fill(Bytes dst, Scalar scalar, Elements lanes);

    /// No cast leads from float32 to int8. These two lead, in place, through an integer type to float16.
    void round_to_float16(Bytes values, Elements lanes, DType integer, Rounding rounding = Rounding::even);
    /// All three casts. It overwrites `values`.
    void narrow(Bytes dst, Bytes values, Elements lanes, DType integer, Rounding rounding = Rounding::even);

    Assembler code_;
    Allocator ub_;
};

/// An operand that gives one block to all lanes.
constexpr VectorOperand repeated_block(Bytes start) { return {start, 0, 0}; }

/// Two input buffers, for which each load is issued one pass ahead of its use.
class ReadAhead {
public:
    using Load = std::function<void(Count pass, Bytes buffer)>;

    ReadAhead(Assembler& code, Allocator& memory, Bytes size, Load load)
        : code_(code), ring_(code, input_channel, memory, size, 2), load_(std::move(load)) {}

    /// The buffer of a pass, once it is full. Passes are taken in order.
    Bytes take(Count pass, Count passes);
    void release() { ring_.release(); }
    void drain() { ring_.drain(); }

private:
    struct Request {
        Bytes buffer = 0;
        Flag ready;
    };

    Request request(Count pass);

    Assembler& code_;
    BufferRing ring_;
    Load load_;
    Request next_;
};

}  // namespace cubesim::quantizer
