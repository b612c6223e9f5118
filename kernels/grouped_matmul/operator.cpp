#include "kernels/grouped_matmul/operator.hpp"

#include "kernels/grouped_matmul/grouped_plan.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

class GroupedMatmul final : public Operator {
public:
    GroupedMatmul()
        : Operator(
              {"grouped_matmul",
               {gm::x1, gm::x2, gm::x2_nz, gm::bias, gm::x2_scale, gm::offset, gm::antiquant_scale,
                gm::antiquant_offset, gm::x1_scale, gm::group_list, gm::activation_input, gm::activation_quant_scale,
                gm::activation_quant_offset, gm::out},
               {gm::m, gm::k, gm::n, gm::group_sizes, gm::experts, gm::group_list_type, gm::transpose_x2, gm::x2_format,
                gm::out_dtype, gm::x2_scale_dtype, gm::bias_dtype, gm::per_token, gm::tuning_config},
               {grouped_profiler_type},
               {gm::no_k_stagger},
               {gm::decode_accuracy, gm::prefill_accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& /*overrides*/) const override {
        return std::make_shared<GroupedPlan>(platform, call);
    }
    Call call_from_fields(const Values& values) const override { return grouped_call_from_fields(values); }
    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        return grouped_call_from_tensors(arguments, inputs);
    }
    void complete_inputs(Values& fields, Tensors& inputs) const override { complete_grouped_inputs(fields, inputs); }
    /// No tensor shows the hint, and with int32 output the scales are ignored.
    bool is_equivalent(std::string_view field, const Values& /*stated*/, const Values& found) const override {
        return field == gm::tuning_config.name ||
               (field == gm::per_token.name && found.at(gm::out_dtype) == DType::int32);
    }
    void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        add_raw_grouped_inputs(values, raw, inputs);
    }
    Values fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const override {
        return grouped_fields_from_launch(launch);
    }
    std::string estimate_unrecorded(Values& values, const Soc& soc, std::optional<double> mac_us) const override {
        return estimate_group_sizes(values, soc, mac_us);
    }
};

}  // namespace

const Operator& grouped_matmul_operator() { return the_one<GroupedMatmul>(); }

}  // namespace cubesim
