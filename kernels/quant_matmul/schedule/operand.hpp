// The shape of each transfer that takes x1 or x2 from global memory to L0.
#pragma once

#include "kernels/quant_matmul/schedule/kernel_setup.hpp"
#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

/// Part of one matrix of an operand. Its lines are rows of the output for x1, and columns for x2.
struct Chunk {
    Count matrix = 0;
    Span lines;
    Span k;

    bool operator==(const Chunk&) const = default;
};

/// L1 holds every operand in NZ strips, with the rows of the stored matrix as rows.
class Operand {
public:
    static Operand x1(const KernelSetup& setup);
    static Operand x2(const KernelSetup& setup);

    Chunk chunk(Count out_batch, Span lines, Span k) const {
        return {broadcast_index(batch_, out_batch_, out_batch), lines, k};
    }

    /// The pipe that writes L1.
    Pipe filling_pipe() const { return through_ub_ ? Pipe::mte3 : Pipe::mte2; }

    void copy_to_l1(Assembler& code, const Chunk& chunk, Bytes l1) const;

    /// Loads `lines` x `k` of the chunk at `l1` for one MMAD.
    void load_to_l0(Assembler& code, const Chunk& chunk, Bytes l1, Span lines, Span k, Bytes l0) const;

private:
    Elements l1_height(const Chunk& chunk) const;
    void copy_through_ub(Assembler& code, const Address& src, const Chunk& chunk, Bytes l1) const;

    Address start_;
    MatrixShape shape_;
    Format format_ = Format::nd;
    Shape batch_;
    Shape out_batch_;
    Space l0_ = Space::l0a;
    bool rows_run_along_k_ = false;  ///< the stored matrix has k rows
    bool bypass_l2_ = false;
    bool through_ub_ = false;
    bool has_load3d_ = true;
    Bytes ub_half_ = 0;
};

}  // namespace cubesim
