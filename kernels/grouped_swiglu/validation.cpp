// Follows the API and host code of csrc/gmm/grouped_matmul_swiglu_quant* in vllm-ascend 182b75ea84.
#include <cmath>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"
#include "kernels/limits.hpp"

namespace cubesim::grouped_swiglu {
namespace {

class Validator {
public:
    Validator(const Call& call, const Soc& soc) : call_(call), soc_(soc) {}

    GroupedProblem run() {
        for (const TensorSlot& slot : {x1, x2, x2_scale, x1_scale, group_list, out, out_scale})
            require_countable(call_.required(slot, "rule S0"));
        require_valid(!soc_.is_310p(), "rule S0", "the 310P has no {}", profiler_type);
        check_dtypes();
        describe_matrices();
        check_other_shapes();
        check_attributes();
        require_within_limits({static_cast<double>(problem_.m), problem_.k, problem_.n});
        require_fits_memory(tensor(x1).elements() + tensor(x2).elements() + tensor(out).elements(), soc_);
        return problem_;
    }

private:
    const TensorDescription& tensor(const TensorSlot& slot) const { return *call_.tensors[slot]; }

    void require_dtype(const TensorSlot& slot, DType wanted) const {
        require_valid(tensor(slot).dtype == wanted, "rule S4", "{} is {}, but must be {}", slot.api_name,
                      tensor(slot).dtype_name(), name_of(wanted));
    }

    void require_shape(const TensorSlot& slot, const Shape& wanted) const {
        require_valid(tensor(slot).shape == wanted, "rule S2", "{} has shape {}, but must be {}", slot.api_name,
                      shape_text(tensor(slot).shape), shape_text(wanted));
    }

    void check_dtypes() const {
        require_modelled(!tensor(x2).holds_int4(), "an int4 weight in {}", profiler_type);
        for (const TensorSlot& slot : {x1, x2, out}) require_dtype(slot, DType::int8);
        require_dtype(out_scale, DType::float32);
        require_dtype(group_list, DType::int64);
        for (const TensorSlot& slot : {x2_scale, x1_scale}) {
            const std::optional<DType> dtype = tensor(slot).dtype;
            require_modelled(dtype != DType::float16 && dtype != DType::bfloat16, "a 16-bit {}; convert it to float32",
                             slot.api_name);
            require_dtype(slot, DType::float32);
        }
        require_valid(tensor(x1).format == Format::nd && tensor(out).format == Format::nd, "rule S4",
                      "x and output must not be NZ");
    }

    /// The weight is known by its storage alone, and so may be described as its blocks.
    void describe_matrices() {
        const Shape& x = tensor(x1).shape;
        const TensorDescription& weight = tensor(x2);
        const Shape& blocks = weight.storage_shape.size() == 5 || weight.format == Format::nd
                                  ? weight.storage_shape
                                  : nz_storage_shape(weight.shape);
        require_valid(x.size() == 2, "rule S2", "x has shape {}, but must be (m, k)", shape_text(x));
        require_valid(blocks.size() == 5 && blocks[3] == fractal_rows && blocks[4] == data_block_bytes, "rule S1",
                      "weight of shape {} is not stored as (experts, n / 32, k / 16, 16, 32): convert it to NZ",
                      shape_text(weight.shape));
        problem_.m = rows_of(x);
        problem_.k = columns_of(x);
        problem_.experts = blocks[0];
        problem_.n = blocks[1] * blocks[4];
        require_valid(weight.shape.size() != 3 || columns_of(weight.shape) % data_block_bytes == 0, "rule S1",
                      "n is {}, but must be a multiple of {}", columns_of(weight.shape), data_block_bytes);
        require_valid(blocks[2] * fractal_rows == problem_.k, "rule S1",
                      "x has {} columns, but the weight's blocks have {} rows; k must be a multiple of {}", problem_.k,
                      blocks[2] * fractal_rows, fractal_rows);
        require_modelled(!is_transposed_view(weight, false), "a transposed view as the weight of {}", profiler_type);

        constexpr Elements max_k = 65535;
        const Elements max_n = problem_.has_tensor_lists ? 8192 : 10240;
        require_valid(problem_.n <= max_n, "rule S3", "n is {}, but may be at most {}", problem_.n, max_n);
        require_valid(problem_.k <= max_k && (problem_.k > 0 || problem_.is_empty()), "rule S3",
                      "k is {}, but must be from 1 to {}", problem_.k, max_k);
    }

    void check_other_shapes() const {
        const Shape& scales = tensor(x2_scale).shape;
        require_valid(!problem_.has_tensor_lists || scales.empty() || scales.front() == problem_.experts, "rule S2",
                      "weight is a list of {} tensors, but weightScale is one of {}: give each expert its own",
                      problem_.experts, scales.empty() ? 0 : scales.front());
        require_shape(x2_scale, {problem_.experts, problem_.n});
        require_shape(x1_scale, {problem_.m});
        require_shape(out, {problem_.m, problem_.n / 2});
        require_shape(out_scale, {problem_.m});
        const Shape& list = tensor(group_list).shape;
        require_valid(list.size() == 1 && list.front() <= problem_.experts, "rule S2",
                      "groupList has shape {}, but must be a vector with at most one entry for each of {} experts",
                      shape_text(list), problem_.experts);
        if (list.front() > max_list_entries) throw BeyondLimit(fmt::format("{} experts", max_list_entries));
    }

    void check_attributes() const {
        require_valid(call_.attributes.find(group_list_type).value_or(0) == 0, "rule S2",
                      "the list of {} holds running totals: accumulate the sizes", profiler_type);
        if (const double limit = call_.attributes.find(swiglu_limit).value_or(0); limit < 0 || std::isnan(limit))
            throw Refusal(Status::refused_late, "rule S5",
                          fmt::format("the limit is {}, but must be 0 or more", limit));
    }

    const Call& call_;
    const Soc& soc_;
    GroupedProblem problem_{.out_dtype = DType::int32,
                            .list_type = ListType::totals,
                            .takes_only_totals = true,
                            .has_tensor_lists = call_.attributes.is_on(tensor_lists)};
};

}  // namespace

GroupedProblem validate(const Call& call, const Soc& soc) { return Validator(call, soc).run(); }

}  // namespace cubesim::grouped_swiglu
