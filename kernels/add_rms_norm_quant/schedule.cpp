// one_row and row_loop. A pass is one row.
#include <algorithm>

#include "kernels/add_rms_norm_quant/norm_plan.hpp"
#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::add_rms_norm_quant {
namespace {

using quantizer::x_flags;
using quantizer::y_flags;

class NormKernel : public quantizer::CoreKernel {
protected:
    NormKernel(std::shared_ptr<const Setup> setup, Count core)
        : CoreKernel(setup->family),
          setup_(std::move(setup)),
          rows_(Span{0, setup_->x.rows()}.piece(core, setup_->rows_per_core)) {}

    Count passes() const override { return rows_.size; }
    Pattern pattern(Count index) const override {
        const Span row = rows_.piece(index, 1);
        return {{row.size},
                {setup_->x.rows(row).start(), setup_->residual.rows(row).start(), setup_->sum.rows(row).start(),
                 setup_->y.rows(row).start()}};
    }
    TensorView vector_of(DType dtype) { return ub(dtype, columns_); }

    /// Leaves the reciprocal of the root mean square of `values_` in Register::scale. `sums` has a group of lanes.
    void find_factor(View sums) {
        mul(spare_, values_, values_);
        muls(spare_, spare_, 1.0F / static_cast<float>(columns_));
        dup(sums, 0.0F);
        quantizer::accumulate_row(*this, VectorOpcode::add, sums, spare_, 0);
        const TensorView mean = spare_.first(1);
        reduce(VectorOpcode::reduce_sum, mean, sums);
        adds(mean, mean, static_cast<float>(setup_->problem.epsilon));
        unordered([&] { sqrt(mean, mean); });
        dup(sums.first(1), 1.0F);
        div(mean, sums.first(1), mean);
        sync(Pipe::vector, Pipe::scalar, "factor in UB");
        get_value(Register::scale, mean);
        sync(Pipe::scalar, Pipe::vector, "factor in register");
    }

    /// Combines `values_` with a vector of bfloat16.
    void apply(VectorOpcode opcode, View vector) {
        cast(spare_, vector);
        binary(opcode, values_, values_, spare_);
    }

    const std::shared_ptr<const Setup> setup_;
    const Span rows_;
    const Elements columns_ = setup_->x.columns();
    const bool has_beta_ = setup_->problem.has_beta;
    const TensorView values_ = vector_of(DType::float32);
    const TensorView spare_ = vector_of(DType::float32);
    const TensorView beta_ = ub(DType::bfloat16, has_beta_ ? columns_ : 0);
};

/// Each vector is loaded only when a buffer is free for it.
class OneRow final : public NormKernel {
public:
    OneRow(std::shared_ptr<const Setup> setup, Count core) : NormKernel(std::move(setup), core) {}

private:
    Flag load(View dst, View src, std::string_view guards) {
        copy(dst, src);
        return set(Pipe::mte2, Pipe::vector, guards);
    }

    void run(Count /*pass*/) override {
        if (has_beta_) copy(beta_, setup_->beta);
        const Flag x_ready = load(first_, setup_->x.rows(rows_), x_flags.ready);
        const Flag residual_ready = load(second_, setup_->residual.rows(rows_), "residual ready");
        wait(x_ready);
        unordered([&] { cast(values_, first_); });
        wait(residual_ready);
        cast(spare_, second_);
        add(values_, values_, spare_);
        cast(first_, values_);
        sync(Pipe::vector, Pipe::mte2, "residual free");
        const Flag gamma_ready = load(second_, setup_->gamma, "gamma ready");
        sync(Pipe::vector, Pipe::mte3, "sum ready");
        copy(setup_->sum.rows(rows_), first_);
        const Flag sum_free = set(Pipe::mte3, Pipe::vector, "sum free");
        cast(values_, first_);
        find_factor(sums_);

        sync(Pipe::vector, Pipe::mte2, "scales free");
        const Flag scales_ready = load(scales_, setup_->scale, "scales ready");
        muls(values_, values_, Register::scale);
        wait(sum_free);
        wait(gamma_ready);
        apply(VectorOpcode::mul, second_);
        if (has_beta_) {
            emit(Barrier{});
            apply(VectorOpcode::add, beta_);
        }
        sync(Pipe::vector, Pipe::mte2, "gamma free");
        const Flag offsets_ready = load(second_, setup_->offset, "zero points ready");
        wait(scales_ready);
        apply(VectorOpcode::div, scales_);
        wait(offsets_ready);
        apply(VectorOpcode::add, second_);
        const TensorView output = first_.as({DType::int8, columns_});
        cast(output, round_to_float16(values_, DType::int32));
        sync(Pipe::vector, Pipe::mte3, y_flags.ready);
        copy(setup_->y.rows(rows_), output);
    }

    const TensorView first_ = vector_of(DType::bfloat16);   ///< x, the sum, and last y
    const TensorView second_ = vector_of(DType::bfloat16);  ///< the residual, gamma, and last the zero points
    const TensorView scales_ = vector_of(DType::bfloat16);
    const TensorView sums_ = ub(DType::float32, vector_lanes);
};

class RowLoop final : public NormKernel {
public:
    RowLoop(std::shared_ptr<const Setup> setup, Count core) : NormKernel(std::move(setup), core) {}

private:
    void prepare() override {
        const TensorView scales = values_.as({DType::bfloat16, columns_});
        const TensorView offsets = spare_.as({DType::bfloat16, columns_});
        copy(scales, setup_->scale);
        copy(offsets, setup_->offset);
        copy(gamma_, setup_->gamma);
        if (has_beta_) copy(beta_, setup_->beta);
        sync(Pipe::mte2, Pipe::vector, "vectors ready");
        cast(scales_, scales);
        cast(offsets_, offsets);
    }

    void run(Count index) override {
        const Span row = rows_.piece(index, 1);
        const TensorView input = inputs_.alloc({2, columns_});
        copy(input.row(0), setup_->x.rows(row));
        copy(input.row(1), setup_->residual.rows(row));
        inputs_.publish();
        unordered([&] { cast(values_, input.row(0)); });
        cast(spare_, input.row(1));
        add(values_, values_, spare_);
        const TensorView sum = outputs_.alloc();
        cast(sum, values_);
        if (setup_->norms_rounded_sum()) cast(values_, sum);
        store(setup_->sum.rows(row), sum);

        find_factor(input.as({DType::float32, vector_lanes}));
        muls(values_, values_, Register::scale);
        apply(VectorOpcode::mul, gamma_);
        if (has_beta_) apply(VectorOpcode::add, beta_);
        inputs_.free();
        div(values_, values_, scales_);
        add(values_, values_, offsets_);
        const TensorView output = outputs_.alloc().as({DType::int8, columns_});
        cast(output, round_to_float16(values_, DType::int32));
        store(setup_->y.rows(row), output);
    }

    void store(View dst, View src) {
        outputs_.publish();
        copy(dst, src);
        outputs_.free();
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    /// It has room for the running sums too.
    Queue inputs_{*this, position::vecin, x_flags, {DType::bfloat16, {2, std::max(columns_, vector_lanes)}}};
    Queue outputs_{*this, position::vecout, y_flags, {DType::bfloat16, columns_}};
    const TensorView gamma_ = vector_of(DType::bfloat16);
    const TensorView scales_ = vector_of(DType::float32);
    const TensorView offsets_ = vector_of(DType::float32);
};

}  // namespace

std::unique_ptr<quantizer::CoreKernel> norm_kernel(std::shared_ptr<const Setup> setup, Count core) {
    if (setup->is_one_row) return std::make_unique<OneRow>(std::move(setup), core);
    return std::make_unique<RowLoop>(std::move(setup), core);
}

}  // namespace cubesim::add_rms_norm_quant
