// batched and by_expert: the rows of a pass lie side by side in UB, and nearly every instruction covers them all.
#include <algorithm>
#include <vector>

#include "kernels/dequant_swiglu/schedule.hpp"
#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::dequant_swiglu {
namespace {

/// To test one entry of the list and to find this core's part of its group, as the grouped matmul assumes too.
constexpr Count list_entry_instructions = 40;

class BatchedKernel final : public quantizer::CoreKernel {
public:
    BatchedKernel(std::shared_ptr<const Setup> setup, Count core)
        : CoreKernel(setup->family), setup_(std::move(setup)) {
        const Shape all_rows{problem_.x.rows()};
        Span group;
        Count index = 0;
        for (const Elements size : problem_.groups > 0 ? problem_.group_sizes : all_rows) {
            group = {group.end(), size};
            for (const Span rows : cut(share_of(group, index, core), rows_per_pass_)) passes_.push_back({index, rows});
            ++index;
        }
    }

private:
    struct Pass {
        Count group;
        Span rows;
    };

    Span share_of(Span group, Count index, Count core) const {
        const Count cores = setup_->tiling.cores;
        if (setup_->tiling.variant == Variant::by_expert) return index % cores == core ? group : Span{};
        return group.piece(core, ceil_div(group.size, cores));
    }

    Count passes() const override { return std::ssize(passes_); }

    /// How many entries of the list the core has read before this pass.
    Count entries_before(Count index) const {
        return index == 0 ? 0 : std::min(passes_[index - 1].group + 1, problem_.groups);
    }
    bool starts_group(Count index) const { return index == 0 || passes_[index - 1].group != passes_[index].group; }

    Pattern pattern(Count index) const override {
        const auto [group, rows] = passes_[index];
        Pattern pattern{
            {rows.size, index > 0, starts_group(index) ? group + 1 - entries_before(index) : 0,
             index + 1 == passes() ? problem_.groups - group : -1},
            {setup_->x.rows(rows).start(), setup_->x_scale.columns(rows).start(), setup_->y.rows(rows).start(),
             setup_->scale.columns(rows).start(), setup_->weight_scale.row(group).start()}};
        if (problem_.smoothed) pattern.origins.push_back(setup_->smooth.row(group).start());
        if (problem_.groups > 0) pattern.origins.push_back(setup_->group_list.element(group).start());
        return pattern;
    }

    void run(Count index) override {
        const Span rows = passes_[index].rows;
        if (starts_group(index)) begin_group(index);
        const TensorView input = inputs_.alloc();
        const TensorView sums = input.as({DType::int32, {rows.size, 2 * width_}});
        const TensorView tokens = input.columns({2 * pass_elements_, rows.size});
        copy(sums, setup_->x.rows(rows), {.burst_per_row = true});
        copy(tokens, setup_->x_scale.columns(rows));
        inputs_.publish();
        const TensorView values = dequantize(sums, tokens);

        const TensorView gates = scratch_.reshape({rows.size, width_});
        const TensorView ups = scratch_.element(rows.size * width_).reshape(gates.extent());
        unordered([&] { vcopy(gates, values.columns({0, width_})); });
        vcopy(ups, values.columns({width_, width_}));
        activate(gates, ups, values.reshape(gates.extent()));
        inputs_.free();
        quantize(rows, gates, ups);
    }

    void finish() override {
        read_list(entries_before(passes()), problem_.groups);
        inputs_.drain();
        outputs_.drain();
    }

    /// Every core reads every entry, as it comes to it.
    void read_list(Count first, Count end) {
        for (Count entry = first; entry < end; ++entry) {
            get_value(Register::token, setup_->group_list.element(entry));
            work(list_entry_instructions);
        }
    }

    void begin_group(Count index) {
        const Count group = passes_[index].group;
        read_list(entries_before(index), entries_before(index + 1));
        if (index > 0) sync(Pipe::vector, Pipe::mte2, "scales free");
        copy(weight_scales_, setup_->weight_scale.row(group));
        if (problem_.smoothed) copy(smooth_, setup_->smooth.row(group));
        sync(Pipe::mte2, Pipe::vector, "scales ready");
    }

    /// In place. The vendor's COPY pads each token scale to a block with copies of itself. Ours cannot, so BRCB does.
    TensorView dequantize(View sums, View tokens) {
        const TensorView values = sums.as(DType::float32);
        const TensorView factors = scratch_.reshape(sums.extent());
        TensorView blocks;
        unordered([&] {
            vcopy(factors, weight_scales_);
            blocks = brcb(blocks_, tokens);
        });
        cast(values, sums);
        mul(values, factors, values);
        vcopy(factors, blocks);
        mul(values, factors, values);
        return values;
    }

    /// Into `gates`.
    void activate(View gates, View ups, View spare) {
        if (const std::optional<Clamping>& clamping = problem_.clamping) {
            const auto limit = static_cast<float>(clamping->limit);
            if (limit > 0) {
                mins(ups, ups, limit);
                maxs(ups, ups, -limit);
            }
            adds(ups, ups, static_cast<float>(clamping->up_bias));
            if (limit > 0) mins(gates, gates, limit);
        }
        quantizer::silu(*this, gates, gates, spare, static_cast<float>(problem_.clamping.value_or(Clamping{}).alpha));
        mul(gates, ups, gates);
    }

    void quantize(Span rows, View values, View spare) {
        if (problem_.smoothed) {
            vcopy(spare, smooth_);
            mul(values, spare, values);
        }
        abs(spare, values);
        const TensorView output = outputs_.alloc();
        const TensorView scales = output.element(pass_elements_).as({DType::float32, rows.size});
        for (Elements row = 0; row < rows.size; ++row)
            quantizer::accumulate_row(*this, VectorOpcode::max, spare.row(row), spare.row(row), 1);
        const TensorView peaks = spare.reshape(rows.size);
        reduce(VectorOpcode::reduce_max, peaks, spare.columns({0, std::min(width_, vector_lanes)}));
        muls(scales, peaks, 1 / quantizer::int8_peak);
        vcopy(spare, brcb(blocks_, scales));
        div(values, values, spare);
        cast(output.reshape(values.extent()), round_to_float16(values, DType::int32));
        outputs_.publish();
        copy(setup_->scale.columns(rows), scales);
        copy(setup_->y.rows(rows), output.reshape(values.extent()));
        outputs_.free();
    }

    const std::shared_ptr<const Setup> setup_;
    const Problem& problem_ = setup_->problem;
    const Elements width_ = problem_.width();
    const Elements rows_per_pass_ = setup_->tiling.rows_per_pass;
    const Elements pass_elements_ = rows_per_pass_ * width_;
    std::vector<Pass> passes_;

    // A queue's buffer holds the rows, and then their scales.
    Queue inputs_{*this,
                  position::vecin,
                  quantizer::x_flags,
                  {DType::float32, 2 * pass_elements_ + rows_per_pass_* floats_per_block}};
    const TensorView weight_scales_ = ub(DType::float32, 2 * width_);
    const TensorView smooth_ = ub(DType::float32, width_);
    Queue outputs_{*this,
                   position::vecout,
                   quantizer::y_flags,
                   {DType::int8, pass_elements_ + rows_per_pass_* float_bytes + data_block_bytes}};
    const TensorView scratch_ = ub(DType::float32, 2 * pass_elements_);
    const TensorView blocks_ = ub_for_brcb(rows_per_pass_);
};

}  // namespace

std::unique_ptr<quantizer::CoreKernel> batched_kernel(std::shared_ptr<const Setup> setup, Count core) {
    return std::make_unique<BatchedKernel>(std::move(setup), core);
}

}  // namespace cubesim::dequant_swiglu
