// A vector core's work on one block of raw sums: scale, add a float bias, round, store. It takes the rows in slices.
#pragma once

#include <memory>

#include "kernels/quant_matmul/schedule/hand_off.hpp"
#include "kernels/toolkit/vector_code.hpp"

namespace cubesim {

class Epilogue {
public:
    virtual ~Epilogue() = default;

    /// What can be done before the cube's sums have arrived.
    virtual void prepare(const Block& /*block*/) {}
    /// Finishes `rows` of the block.
    virtual void finish(const Block& block, Span rows, const Slot& slot) = 0;
    void drain();

protected:
    Epilogue(Assembler& code, const KernelSetup& setup, Count input_buffers, Count scale_buffers, Elements tokens);

    // Each of these acquires a buffer and fills it; the caller publishes.
    Bytes fetch_sums(const Block& block, Span rows, const Slot& slot, Elements width);
    Bytes fetch_scales(const Block& block);
    Bytes fetch_tokens(Span rows);
    Bytes fetch_bias(const Block& block);

    /// Where the fetched bias is as float32.
    Bytes widen_bias(const Block& block, Bytes bias);
    void store(const Block& block, Span rows, Bytes results);

    Bytes slice_bytes(Bytes element) const { return setup_.tiling.ub_calc_m * setup_.tiling.base_n * element; }
    Bytes row_bytes(Bytes element) const { return setup_.tiling.base_n * element; }

    Assembler& code_;
    VectorCode vector_;
    const KernelSetup& setup_;
    const Problem& problem_;
    Allocator ub_;
    BufferRing sums_;
    BufferRing scales_;
    BufferRing tokens_;
    BufferRing bias_;
    BufferRing results_;
    Bytes floats_;
    Bytes wide_bias_;
};

/// (sum x channel scale) x token scale: every mixed kernel but the per-token opt one.
std::unique_ptr<Epilogue> make_sums_first_epilogue(Assembler& code, const KernelSetup& setup);

/// sum x (token scale x channel scale): the per-token opt kernel.
std::unique_ptr<Epilogue> make_scales_first_epilogue(Assembler& code, const KernelSetup& setup);

}  // namespace cubesim
