// Follows op_api/aclnn_grouped_matmul.cpp of ops-transformer 9.1.0.
#include <algorithm>

#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/limits.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

/// Floats, or int4 activations.
bool is_other_mode(const TensorDescription& x, const TensorDescription& weight) {
    if (x.dtype == DType::float16 || x.dtype == DType::bfloat16)
        return weight.dtype == x.dtype || weight.dtype == DType::int8 || weight.holds_int4();
    if (x.dtype == DType::float32) return weight.dtype == x.dtype;
    return x.holds_int4() && weight.holds_int4();
}

TensorDescription weight_as_values(const TensorDescription& x, const TensorDescription& weight) {
    return x.dtype == DType::int8 && weight.holds_int4() ? as_int4(weight) : weight;
}

class GroupedValidator {
public:
    GroupedValidator(const Call& call, const Soc& soc)
        : call_(call),
          soc_(soc),
          x_(call.required(gm::x1, "rule G0")),
          weight_(weight_as_values(x_, call.required(gm::x2, "rule G0"))),
          out_(call.required(gm::out, "rule G0")) {}

    GroupedProblem run() {
        for (const auto& [name, tensor] : call_.tensors) {
            if (tensor) require_countable(*tensor);
        }
        check_attributes();
        if (weight_.dtype == DType::int4) return run_for_int4();
        check_dtypes();
        describe_matrices();
        call_.attributes.is_on(gm::list_on_host) ? check_host_list() : check_group_list();
        if (problem_.has_tensor_lists) check_tensor_lists();
        if (problem_.dequantises()) check_scales();
        if (problem_.has_bias) require_shape(gm::bias, {problem_.experts, problem_.n}, "rule G12");
        check_hint();
        if (problem_.x2_format == Format::nz) check_nz_weight();
        check_limits();
        return problem_;
    }

private:
    GroupedProblem run_for_int4() {
        problem_.x2_dtype = DType::int4;
        require_modelled_for_int4();
        require_valid(out_.dtype == DType::float16 || out_.dtype == DType::bfloat16, "rule W1",
                      "out is {}, but with an int4 weight it must be bfloat16 or float16", out_.dtype_name());
        problem_.out_dtype = *out_.dtype;
        describe_matrices();
        require_modelled(problem_.x2_format == Format::nz, "an int4 weight in ND; cast its packed bytes to NZ");
        require_valid(problem_.list_type == ListType::sizes, "rule W2",
                      "groupListType is {}, but with an int4 weight a device takes the entries for sizes whatever it "
                      "is: pass sizes, and 1",
                      static_cast<int>(problem_.list_type));
        check_group_list();
        check_int4_scales();
        require_valid(problem_.n % fractal_depth(DType::int4) == 0, "rule G13",
                      "n is {}, but an NZ weight is never padded here, so with int4 it must be a multiple of 64",
                      problem_.n);
        constexpr Elements deepest_split = 18432;
        if (!problem_.is_empty() && (problem_.k % fractal_depth(DType::int4) != 0 || problem_.k > deepest_split)) {
            throw Refusal(Status::refused_late, "rule W4",
                          fmt::format("k is {}, but with an int4 weight it must be a multiple of 64, and at most {}",
                                      problem_.k, deepest_split));
        }
        check_limits();
        return problem_;
    }

    void require_modelled_for_int4() const {
        const Values& attributes = call_.attributes;
        const Shape config = attributes.find(gm::tuning_config).value_or(Shape{});
        const std::optional<TensorDescription>& scale = call_.tensors[gm::x2_scale];
        for (const auto& [is_asked, what] :
             {std::pair{attributes.is_on(gm::tensor_lists), "a tensor for each expert"},
              {attributes.is_on(gm::transpose_x2) || is_transposed_view(weight_, false), "transposition"},
              {!call_.tensors[gm::bias], "no bias; give it the assist, which is 8 x scale x the sum of each column"},
              {!call_.tensors[gm::x1_scale], "no perTokenScale"},
              {call_.tensors[gm::offset].has_value(), "an offset"},
              {!std::ranges::all_of(config, std::logical_not{}), "a tuningConfig"},
              {scale && scale->shape.size() == 3 && scale->shape[1] > 1, "scales for groups of k"}})
            require_modelled(!is_asked, "an int4 weight with {}", what);
    }

    /// A device only warns about these, and then misreads them.
    void check_int4_scales() {
        const TensorDescription& scale = call_.required(gm::x2_scale, "rule W3");
        require_valid(
            scale.dtype && holds_scale_words(*scale.dtype), "rule W3",
            "scale is {}, but with an int4 weight it must be uint64 or int64: zero-extend the bits of each float32",
            scale.dtype_name());
        require_shape(gm::x2_scale, {problem_.experts, 1, problem_.n}, "rule W3");
        for (const TensorSlot& slot : {gm::bias, gm::x1_scale}) {
            require_valid(call_.tensors[slot]->dtype == DType::float32, "rule W3",
                          "{} is {}, but with an int4 weight it must be float32", slot.api_name,
                          call_.tensors[slot]->dtype_name());
        }
        require_shape(gm::bias, {problem_.experts, problem_.n}, "rule W3");
        if (call_.tensors[gm::x1_scale]->shape != Shape{problem_.m, 1})
            require_shape(gm::x1_scale, {problem_.m}, "rule W3");
        require_absent({gm::antiquant_scale, gm::antiquant_offset}, "rule W3");
        problem_.per_token = problem_.has_bias = true;
    }

    void require_absent(std::initializer_list<TensorSlot> slots, std::string_view rule) const {
        for (const TensorSlot& slot : slots)
            require_valid(!call_.tensors[slot], rule, "{} must be absent with int8 inputs: pass null", slot.api_name);
    }

    void require_shape(const TensorSlot& slot, const Shape& wanted, std::string_view rule) const {
        const Shape& shape = slot.name == gm::x2.name ? weight_.shape : call_.tensors[slot]->shape;
        require_valid(shape == wanted, rule, "{} has shape {}, but must be {}", slot.api_name, shape_text(shape),
                      shape_text(wanted));
    }

    void check_attributes() {
        problem_.list_type = list_type_of(call_.attributes);
        const std::int64_t activation = call_.attributes.find(gm::act_type).value_or(0);
        require_valid(activation >= 0 && activation <= 5 && activation != 3, "rule G2",
                      "actType is {}, but must be 0, 1, 2, 4 or 5", activation);
        require_modelled(!is_other_mode(x_, weight_), "x of {} with a weight of {}; only int8 times int8 or int4 is",
                         x_.dtype_name(), weight_.dtype_name());
        require_absent({gm::activation_input, gm::activation_quant_scale, gm::activation_quant_offset,
                        gm::activation_out, gm::quant_scale_out},
                       "rule G4");
        require_valid(!soc_.is_310p(), "rule G4",
                      "the 310P has no int8 GroupedMatmul; frameworks run QuantGroupedMatmulDequant there, which "
                      "cubesim does not model");
        const std::int64_t axis = call_.attributes.find(gm::group_type).value_or(0);
        require_valid(axis >= -1 && axis <= 2, "rule G8", "groupType is {}, but must be from -1 to 2", axis);
        require_modelled(axis == 0, "groupType {}; only 0 is, the split along m", axis);
        require_modelled(activation == 0, "actType {}, or any other activation", activation);
        const std::int64_t split = call_.attributes.find(gm::split_item).value_or(2);
        require_valid(split == 2 || split == 3, "rule G8", "splitItem is {}, but must be 2 or 3 for one output", split);
    }

    void check_dtypes() {
        require_valid(x_.dtype == DType::int8 && weight_.dtype == DType::int8, "rule G5",
                      "x is {} and weight is {}, but x must be int8, and weight int8 or int4", x_.dtype_name(),
                      weight_.dtype_name());
        require_modelled(out_.dtype != DType::int8, "int8 output; ask for bfloat16, float16 or int32");
        require_valid(out_.dtype == DType::int32 || out_.dtype == DType::float16 || out_.dtype == DType::bfloat16,
                      "rule G5", "out is {}, but must be bfloat16, float16 or int32", out_.dtype_name());
        problem_.out_dtype = *out_.dtype;
        const auto& bias = call_.tensors[gm::bias];
        problem_.has_bias = bias.has_value();
        if (!bias) return;
        require_modelled(bias->dtype != DType::bfloat16, "a bfloat16 bias");
        require_valid(
            bias->dtype == DType::int32, "rule G5", "bias is {}, but must be int32{}", bias->dtype_name(),
            bias->dtype == DType::float32 ? " with an int8 weight; int4 comes as int32, or with --x2-dtype int4" : "");
    }

    void describe_matrices() {
        require_valid(x_.shape.size() == 2 && weight_.shape.size() == 3, "rule G9",
                      "x has shape {} and weight {}, but they must be (m, k) and (experts, k, n)", shape_text(x_.shape),
                      shape_text(weight_.shape));
        require_valid(x_.format == Format::nd && out_.format == Format::nd, "rule G9", "x and out must not be NZ");
        require_valid(x_.is_contiguous() || !is_transposed_view(x_), "rule G8",
                      "x is a transposed view: make it contiguous");
        const bool is_given_as_stored = call_.attributes.is_on(gm::transpose_x2);
        problem_.m = rows_of(x_.shape);
        problem_.k = columns_of(x_.shape);
        problem_.n = is_given_as_stored ? rows_of(weight_.shape) : columns_of(weight_.shape);
        problem_.experts = weight_.shape.front();
        problem_.has_tensor_lists = call_.attributes.is_on(gm::tensor_lists);
        require_shape(gm::x2, matrix_shape({problem_.experts}, problem_.k, problem_.n, is_given_as_stored), "rule G9");
        require_shape(gm::out, {problem_.m, problem_.n}, "rule G9");
        problem_.transpose_x2 = is_given_as_stored != is_transposed_view(weight_, false);
        problem_.x2_format = call_.attributes.is_on(gm::weight_nz_api) ? Format::nz : weight_.format;

        constexpr Elements longest_row = 65535;
        require_valid(problem_.k > 0 || problem_.is_empty(), "rule G3", "k must not be 0");
        require_valid(problem_.k <= longest_row, "rule G10", "k is {}, but may be at most {}", problem_.k, longest_row);
        require_valid(problem_.n <= longest_row || problem_.transpose_x2, "rule G10",
                      "n is {}, but may be at most {} unless the weight is transposed", problem_.n, longest_row);
    }

    void check_group_list() const {
        const auto& list = call_.tensors[gm::group_list];
        require_valid(list.has_value(), "rule G11", "groupList is required, but is null");
        require_valid(list->dtype == DType::int64, "rule G11", "groupList is {}, but must be int64",
                      list->dtype_name());
        const bool has_pairs = problem_.list_type == ListType::pairs;
        require_valid(has_pairs ? list->shape.size() == 2 && list->shape.back() == 2 : list->shape.size() == 1,
                      "rule G1", "groupList has shape {}, but with groupListType {} it must be {}",
                      shape_text(list->shape), static_cast<int>(problem_.list_type),
                      has_pairs ? "(experts, 2)" : "(experts)");
        const Count entries = list->shape.front();
        require_list_length(entries);
        require_valid(entries == problem_.experts || problem_.experts == 1, "rule G11",
                      "groupList has {} entries, but the weight has {} experts", entries, problem_.experts);
    }

    void check_host_list() const {
        const Shape totals = call_.attributes.at(gm::list_entries);
        require_valid(
            std::ssize(totals) == problem_.experts && std::ssize(totals) <= max_listed_tensors && !totals.empty(),
            "rule G15", "groupList has {} entries, but must have one for each of the {} experts, and at most {}",
            totals.size(), problem_.experts, max_listed_tensors);
        require_valid(totals.front() >= 0 && std::ranges::is_sorted(totals) && totals.back() == problem_.m, "rule G15",
                      "groupList must hold running totals that never fall, and end with m = {}", problem_.m);
    }

    /// A list is described as the stack of its tensors.
    void check_tensor_lists() const {
        require_valid(problem_.experts >= 2 && problem_.experts <= max_listed_tensors, "rule G14",
                      "weight is a list of {} tensors, but may have from 2 to {}", problem_.experts,
                      max_listed_tensors);
        for (const TensorSlot& slot : {gm::x2_scale, gm::bias}) {
            const auto& stack = call_.tensors[slot];
            if (!stack || (slot.name == gm::x2_scale.name && !problem_.dequantises())) continue;
            require_valid(stack->shape.front() == problem_.experts, "rule G14",
                          "weight is a list of {} tensors, but {} is one of {}: give each expert its own",
                          problem_.experts, slot.api_name, stack->shape.front());
        }
    }

    void check_scales() {
        const auto& scale = call_.tensors[gm::x2_scale];
        require_valid(scale.has_value(), "rule G6", "scale is required unless the output is int32");
        require_valid(scale->dtype == problem_.scale_dtype(), "rule G6",
                      "scale is {}, but with {} output it must be {}: convert it", scale->dtype_name(),
                      name_of(problem_.out_dtype), name_of(problem_.scale_dtype()));
        require_shape(gm::x2_scale, {problem_.experts, problem_.n}, "rule G6");
        require_absent({gm::offset, gm::antiquant_scale, gm::antiquant_offset}, "rule G7");
        const auto& tokens = call_.tensors[gm::x1_scale];
        problem_.per_token = tokens.has_value();
        if (!tokens) return;
        require_valid(tokens->dtype == DType::float32, "rule G7", "perTokenScale is {}, but must be float32",
                      tokens->dtype_name());
        require_shape(gm::x1_scale, {problem_.m}, "rule G7");
    }

    void check_hint() {
        const Shape config = call_.attributes.find(gm::tuning_config).value_or(Shape{});
        if (config.empty()) return;
        problem_.hint = config.front();
        require_valid(problem_.hint >= 0 && problem_.hint <= problem_.m, "rule G12",
                      "tuningConfig starts with {}, which must be from 0 to m = {}", problem_.hint, problem_.m);
        require_modelled(
            std::all_of(config.begin() + 1, config.end(), std::logical_not{}),
            "entries of tuningConfig after the first, which select a kernel for four experts; make them 0");
    }

    void check_nz_weight() const {
        const MatrixShape stored = problem_.x2_shape();
        const bool transposed = problem_.transpose_x2;
        require_valid(stored.rows % fractal_rows == 0 && stored.row_bytes % data_block_bytes == 0, "rule G13",
                      "k is {} and n is {}, but an NZ weight is never padded here, so they must be multiples of {} and "
                      "{}: keep this weight in ND",
                      problem_.k, problem_.n, transposed ? data_block_bytes : fractal_rows,
                      transposed ? fractal_rows : data_block_bytes);
    }

    void check_limits() const {
        require_within_limits({static_cast<double>(problem_.m), problem_.k, problem_.n});
        require_fits_memory(
            x_.elements() + bytes_for(weight_.elements(), problem_.x2_dtype) + out_.elements() * out_.element_bytes(),
            soc_);
    }

    const Call& call_;
    const Soc& soc_;
    const TensorDescription& x_;
    const TensorDescription weight_;
    const TensorDescription& out_;
    GroupedProblem problem_;
};

}  // namespace

GroupedProblem validate_grouped(const Call& call, const Soc& soc) { return GroupedValidator(call, soc).run(); }

ListType list_type_of(const Values& values) {
    const std::int64_t type = values.find(gm::group_list_type).value_or(1);
    require_valid(type >= 0 && type <= 2, "rule G1", "groupListType is {}, but must be 0, 1 or 2", type);
    return static_cast<ListType>(type);
}

void require_list_length(Count entries) {
    require_valid(entries >= 1 && entries <= max_list_entries, "rule G11",
                  "groupList has {} entries, but must have one for each of 1 to {} experts", entries, max_list_entries);
}

}  // namespace cubesim
