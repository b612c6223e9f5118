// Follows the API and host code of csrc/gmm/grouped_matmul_swiglu_quant* in vllm-ascend 182b75ea84.
#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"
#include "kernels/limits.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim::grouped_swiglu {
namespace {

class Validator {
public:
    Validator(const Call& call, const Soc& soc) : call_(call), soc_(soc) {}

    GroupedProblem run() {
        for (const TensorSlot& slot : {x1, x2, x2_scale, x1_scale, group_list, out, out_scale})
            require_countable(call_.required(slot, "rule S0"));
        require_valid(!soc_.is_310p(), "rule S0", "the 310P has no {}", profiler_type);
        choose_build();
        check_dtypes();
        describe_matrices();
        check_other_shapes();
        check_attributes();
        require_within_limits({static_cast<double>(problem_.m), problem_.k, problem_.n});
        require_fits_memory(tensor(x1).elements() + problem_.x2_shape().bytes(Format::nz) + tensor(out).elements(),
                            soc_);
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

    /// Each version has a second kernel, for the other's type of weight, which no framework launches.
    void choose_build() {
        const bool is_int4 = tensor(x2).holds_int4();
        const Values& attributes = call_.attributes;
        const bool is_v2 = attributes.find(api_version).value_or(is_int4 ? 2 : 1) == 2;
        require_modelled(is_v2 || !is_int4, "an int4 weight in {}; call {}", profiler_type, v2_profiler_type);
        require_modelled(!is_v2 || tensor(x2).dtype != DType::int8, "an int8 weight in {}; call {}", v2_profiler_type,
                         profiler_type);
        require_valid(is_v2 || !call_.tensors[assist], "rule S4",
                      "only an int4 weight has an assist bias; it comes as int32, or with --x2-dtype int4");
        if (!is_v2) return;
        require_valid(is_int4, "rule S4", "weight is {}, but must be int4, or int32 that hold it",
                      tensor(x2).dtype_name());
        const Shape config = attributes.find(tuning_config).value_or(Shape{});
        for (const auto& [is_asked, what] :
             {std::pair{problem_.has_tensor_lists, "a tensor for each expert"},
              {tensor(x1).holds_int4(), "an int4 x"},
              {!call_.tensors[assist], "no assist bias, which is 8 x scale x the sum of each column"},
              {call_.tensors[smooth].has_value(), "a smoothScale"},
              {attributes.find(dequant_mode).value_or(0) != 0,
               "a dequantMode other than 0, such as scales for groups of k"},
              {attributes.find(quant_mode).value_or(0) != 0, "a quantMode other than 0"},
              {!std::ranges::all_of(config, std::logical_not{}), "a tuningConfig"}})
            require_modelled(!is_asked, "{} with {}", v2_profiler_type, what);
        problem_.x2_dtype = DType::int4;
        problem_.takes_only_totals = false;
    }

    void check_dtypes() const {
        for (const TensorSlot& slot : {x1, out}) require_dtype(slot, DType::int8);
        require_dtype(out_scale, DType::float32);
        require_dtype(group_list, DType::int64);
        if (problem_.has_int4_weight()) {
            require_valid(tensor(x2_scale).dtype && holds_scale_words(*tensor(x2_scale).dtype), "rule S4",
                          "weightScale is {}, but must be uint64 or int64: zero-extend the bits of each float32",
                          tensor(x2_scale).dtype_name());
            for (const TensorSlot& slot : {x1_scale, assist}) require_dtype(slot, DType::float32);
        } else {
            require_dtype(x2, DType::int8);
            for (const TensorSlot& slot : {x2_scale, x1_scale}) {
                const std::optional<DType> dtype = tensor(slot).dtype;
                require_modelled(dtype != DType::float16 && dtype != DType::bfloat16,
                                 "a 16-bit {}; convert it to float32", slot.api_name);
                require_dtype(slot, DType::float32);
            }
        }
        require_valid(tensor(x1).format == Format::nd && tensor(out).format == Format::nd, "rule S4",
                      "x and output must not be NZ");
    }

    /// (experts, n / strip, k / 16, 16, strip). The weight is known by its storage, so its view may be the blocks too.
    Shape weight_blocks() const {
        const TensorDescription weight = problem_.has_int4_weight() ? as_int4(tensor(x2)) : tensor(x2);
        const Elements strip = fractal_depth(problem_.x2_dtype);
        require_modelled(!is_transposed_view(weight, false), "a transposed view as the weight of {}",
                         type_of(problem_));
        if (weight.shape.size() == 3) {
            const Elements columns = columns_of(weight.shape);
            require_modelled(!problem_.has_int4_weight() || columns % strip == 0,
                             "an int4 weight whose n is no multiple of {}", strip);
            require_valid(columns % strip == 0, "rule S1", "n is {}, but must be a multiple of {}", columns, strip);
        }
        const bool is_stored =
            weight.storage_shape.size() == 5 || weight.format == Format::nd || weight.shape.size() != 3;
        Shape blocks = is_stored ? weight.storage_shape : nz_storage_shape(weight.shape, problem_.x2_dtype);
        require_valid(blocks.size() == 5 && blocks[3] == fractal_rows && blocks[4] == strip &&
                          (weight.format == Format::nz || !problem_.has_int4_weight()),
                      "rule S1",
                      "weight of shape {0} is not stored as (experts, n / {1}, k / 16, 16, {1}): convert it to NZ",
                      shape_text(weight.shape), strip);
        return blocks;
    }

    void describe_matrices() {
        const Shape& x = tensor(x1).shape;
        require_valid(x.size() == 2, "rule S2", "x has shape {}, but must be (m, k)", shape_text(x));
        const Shape blocks = weight_blocks();
        problem_.m = rows_of(x);
        problem_.k = columns_of(x);
        problem_.experts = blocks[0];
        problem_.n = blocks[1] * blocks[4];
        require_modelled(!problem_.has_int4_weight() || problem_.k % blocks[4] == 0,
                         "an int4 weight whose k is no multiple of {}", blocks[4]);
        require_valid(blocks[2] * fractal_rows == problem_.k, "rule S1",
                      "x has {} columns, but the weight's blocks have {} rows; k must be a multiple of {}", problem_.k,
                      blocks[2] * fractal_rows, fractal_rows);

        const Elements max_k = problem_.has_int4_weight() ? 19999 : 65535;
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
        if (problem_.has_int4_weight()) require_shape(assist, {problem_.experts, problem_.n});
        require_shape(x1_scale, {problem_.m});
        require_shape(out, {problem_.m, problem_.n / 2});
        require_shape(out_scale, {problem_.m});
        const Shape& list = tensor(group_list).shape;
        require_valid(list.size() == 1 && list.front() <= problem_.experts, "rule S2",
                      "groupList has shape {}, but must be a vector with at most one entry for each of {} experts",
                      shape_text(list), problem_.experts);
        if (list.front() > max_list_entries) throw BeyondLimit(fmt::format("{} experts", max_list_entries));
    }

    void check_attributes() {
        const std::int64_t type = call_.attributes.find(group_list_type).value_or(0);
        require_valid(type == 0 || problem_.has_int4_weight(), "rule S2",
                      "the list of {} holds running totals: accumulate the sizes", profiler_type);
        if (type != 0 && type != 1)
            throw Refusal(Status::refused_late, "rule S5",
                          fmt::format("groupListType is {}, but must be 0 or 1", type));
        problem_.list_type = static_cast<ListType>(type);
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
