// A vector core's work on one block of raw sums: scale, add a float bias, round, store. It takes the rows in slices.
#pragma once

#include <memory>

#include "kernels/toolkit/api/queue.hpp"
#include "kernels/toolkit/matmul/tensors.hpp"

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

    void begin() {
        if (!tensors_.per_channel) core_.get_value(Register::scale, tensors_.scale);
    }
    /// What can be done before the cube's sums have arrived.
    virtual void prepare(const OutputBlock& /*block*/) {}
    /// Finishes `rows` of the block, whose sums are in `slot`.
    virtual void finish(const OutputBlock& block, Span rows, const TensorView& slot);
    void drain();

protected:
    struct Queues {
        Count inputs = 2;  ///< buffers for sums, and for a float bias
        Count scales = 2;
        Count tokens = 2;
        Elements token_rows = 0;  ///< in each of those
    };

    Epilogue(AiCore& core, const MatmulTensors& tensors, const EpilogueOptions& options, const Queues& queues)
        : core_(core), tensors_(tensors), options_(options), queues_(queues) {}

    virtual void finish_slice(const OutputBlock& block, Span rows, const TensorView& slot) = 0;

    // Each of these allocates a buffer and fills it; the caller publishes.
    TensorView fetch(Queue& queue, const TensorView& src);
    /// Into dense rows of `width`.
    TensorView fetch_sums(const OutputBlock& block, Span rows, const TensorView& slot, Elements width);

    /// A vector as float32: itself if it is, and otherwise cast into `room`.
    TensorView widen(const TensorView& room, const TensorView& vector);
    void store(const OutputBlock& block, Span rows, const TensorView& results);

    /// The size of a buffer that only some problems need.
    Extent row_if(bool needed) const { return needed ? options_.block_n : 0; }
    Extent slice_if(bool needed) const { return needed ? slice_ : 0; }

    AiCore& core_;
    const MatmulTensors& tensors_;
    const EpilogueOptions options_;
    const Queues queues_;
    const Extent slice_{options_.slice_rows, options_.block_n};
    const Extent tokens_at_once_ = tensors_.per_token() ? queues_.token_rows : 0;
    const DType bias_dtype_ = tensors_.float_bias() ? tensors_.bias->dtype : DType::float32;
    /// A float32 bias is added where it lies, and one kernel frees it before that.
    const QueueOptions bias_stages_{.stages = queues_.inputs, .spare = bias_dtype_ == DType::float32 ? 1 : 0};

    // The map of UB, from address 0. A subclass's buffers follow.
    Queue sums_{core_, position::vecin, {"sums ready", "sums free"}, {DType::int32, slice_}, {queues_.inputs}};
    Queue scales_{core_,
                  position::vecin,
                  {"scales ready", "scales free"},
                  {tensors_.scale.dtype, row_if(tensors_.per_channel)},
                  {queues_.scales}};
    Queue tokens_{core_,
                  position::vecin,
                  {"token scales ready", "token scales free"},
                  {DType::float32, tokens_at_once_},
                  {queues_.tokens}};
    Queue bias_{core_,
                position::vecin,
                {"bias ready", "bias free"},
                {bias_dtype_, row_if(tensors_.float_bias())},
                bias_stages_};
    Queue results_{core_, position::vecout, {"results ready", "results free"}, {tensors_.out.dtype, slice_}, {2}};
    const TensorView floats_ = core_.ub(DType::float32, slice_);
    const TensorView wide_bias_ = core_.ub(DType::float32, row_if(bias_dtype_ != DType::float32));
};

/// (sum x channel scale) x token scale, with the library's dequantiser.
std::unique_ptr<Epilogue> make_sums_first_epilogue(AiCore& core, const MatmulTensors& tensors,
                                                   const EpilogueOptions& options);

/// sum x (token scale x channel scale), with the scales multiplied while the cube works.
std::unique_ptr<Epilogue> make_scales_first_epilogue(AiCore& core, const MatmulTensors& tensors,
                                                     const EpilogueOptions& options);

}  // namespace cubesim
