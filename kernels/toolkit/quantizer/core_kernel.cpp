#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::quantizer {

Copy RowsInMemory::load(Bytes ub, Span rows, Span part, Bytes pitch) const {
    const Address first = start + (rows.first * columns + part.first) * element;
    const Bytes bytes = part.size * element;
    if (rows.size == 1 || (part.size == columns && pitch == bytes)) return {in_ub(ub), first, 1, rows.size * bytes};
    return {in_ub(ub), first, rows.size, bytes, pitch, columns * element};
}

Copy RowsInMemory::store(Bytes ub, Span rows, Span part, Bytes pitch) const {
    Copy copy = load(ub, rows, part, pitch);
    std::swap(copy.dst, copy.src);
    std::swap(copy.dst_pitch, copy.src_pitch);
    return copy;
}

Stream CoreKernel::stream(std::unique_ptr<CoreKernel> kernel, Count start_up_instructions) {
    Assembler& code = kernel->code_;
    code.emit(ScalarWork{start_up_instructions, ScalarWork::Kind::start_up});
    if (const Count passes = kernel->passes(); passes > 0) {
        kernel->begin();
        for (Count index = 0; index < passes; ++index) {
            kernel->pass(index);
            co_yield code.batch();
        }
        kernel->finish();
    }
    code.emit(Barrier{});
    co_yield code.batch();
}

void CoreKernel::vector(const VectorOp& op) {
    code_.emit(op);
    code_.barrier(Pipe::vector);
}

void CoreKernel::cast(Bytes dst, DType to, Bytes src, DType from, Elements lanes, Rounding rounding) {
    vector({.to = to, .from = from, .rounding = rounding, .dst = {dst}, .a = {src}, .lanes = lanes});
}

void CoreKernel::combine(VectorOpcode opcode, Bytes dst, VectorOperand a, VectorOperand b, Elements lanes) {
    vector({.opcode = opcode, .dst = {dst}, .a = a, .b = b, .lanes = lanes});
}

void CoreKernel::with_scalar(VectorOpcode opcode, Bytes dst, Bytes src, Scalar scalar, Elements lanes, DType dtype) {
    vector({.opcode = opcode, .to = dtype, .from = dtype, .scalar = scalar, .dst = {dst}, .a = {src}, .lanes = lanes});
}

void CoreKernel::fill(Bytes dst, Scalar scalar, Elements lanes) {
    vector({.opcode = VectorOpcode::dup, .scalar = scalar, .dst = {dst}, .lanes = lanes});
}

void CoreKernel::round_to_float16(Bytes values, Elements lanes, DType integer, Rounding rounding) {
    cast(values, integer, values, DType::float32, lanes, rounding);
    if (integer == DType::int32) {
        // The cast from int32 multiplies by a register, which the kernel sets to 1.
        code_.emit(ScalarWork{1});
        code_.barrier(Pipe::vector);
    }
    cast(values, DType::float16, values, integer, lanes);
}

void CoreKernel::narrow(Bytes dst, Bytes values, Elements lanes, DType integer, Rounding rounding) {
    round_to_float16(values, lanes, integer, rounding);
    cast(dst, DType::int8, values, DType::float16, lanes);
}

Bytes ReadAhead::take(Count pass, Count passes) {
    const Request current = pass == 0 ? request(0) : next_;
    if (pass + 1 < passes) next_ = request(pass + 1);
    code_.wait(current.ready);
    return current.buffer;
}

ReadAhead::Request ReadAhead::request(Count pass) {
    const Bytes buffer = ring_.acquire();
    load_(pass, buffer);
    return {buffer, ring_.announce()};
}

}  // namespace cubesim::quantizer
