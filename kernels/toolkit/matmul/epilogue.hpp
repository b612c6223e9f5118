// A vector core's work on one block of raw sums: scale, add a float bias, round, store. It takes the rows in slices.
#pragma once

#include <memory>

#include "kernels/toolkit/matmul/hand_off.hpp"
#include "kernels/toolkit/matmul/tensors.hpp"
#include "kernels/toolkit/vector_code.hpp"

namespace cubesim {

struct EpilogueOptions {
    Elements block_m = 0;
    Elements block_n = 0;
    Elements slice_rows = 0;
    Bytes ub_bytes = 0;
    Count slice_work = 0;  ///< scalar instructions for each slice
    /// Only one buffer of each input is used, and the sums are freed before the results get theirs.
    bool single_inputs = false;
};

/// The queues in UB that every epilogue has, and the transfers that fill and empty them.
class Epilogue {
public:
    virtual ~Epilogue() = default;

    /// What can be done before the cube's sums have arrived.
    virtual void prepare(const Block& /*block*/) {}
    /// Finishes `rows` of the block.
    virtual void finish(const Block& block, Span rows, const Slot& slot);
    void drain();

protected:
    struct Queues {
        Count inputs = 2;  ///< buffers for sums, and for a float bias
        Count scales = 2;
        Count tokens = 2;
        Elements token_rows = 0;  ///< in each of those
    };

    Epilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options, const Queues& queues);

    virtual void finish_slice(const Block& block, Span rows, const Slot& slot) = 0;

    // Each of these acquires a buffer and fills it; the caller publishes.
    Bytes fetch_sums(const Block& block, Span rows, const Slot& slot, Elements width);
    Bytes fetch_scales(const Block& block);
    Bytes fetch_tokens(Span rows);
    Bytes fetch_bias(const Block& block);

    /// Where the fetched bias is as float32.
    Bytes widen_bias(const Block& block, Bytes bias);
    void store(const Block& block, Span rows, Bytes results);

    Bytes slice_bytes(Bytes element) const { return options_.slice_rows * options_.block_n * element; }
    Bytes row_bytes(Bytes element) const { return options_.block_n * element; }

    Assembler& code_;
    VectorCode vector_;
    const MatmulTensors& tensors_;
    EpilogueOptions options_;
    Allocator ub_;
    BufferRing sums_;
    BufferRing scales_;
    BufferRing tokens_;
    BufferRing bias_;
    BufferRing results_;
    Bytes floats_;
    Bytes wide_bias_;
};

/// (sum x channel scale) x token scale, with the library's dequantiser.
std::unique_ptr<Epilogue> make_sums_first_epilogue(Assembler& code, const MatmulTensors& tensors,
                                                   const EpilogueOptions& options);

/// sum x (token scale x channel scale), with the scales multiplied while the cube works.
std::unique_ptr<Epilogue> make_scales_first_epilogue(Assembler& code, const MatmulTensors& tensors,
                                                     const EpilogueOptions& options);

}  // namespace cubesim
