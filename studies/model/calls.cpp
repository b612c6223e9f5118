#include "studies/model/calls.hpp"

#include "kernels/add_rms_norm_quant/operator.hpp"
#include "kernels/dequant_swiglu/operator.hpp"
#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/grouped_swiglu/operator.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"

namespace cubesim {
namespace {

/// The grouped operators share these fields.
namespace sizes = quant_matmul;

/// A call that a device would refuse counts as modelled, so that its refusal is reported.
bool is_modelled(const LaunchCall& call, const Platform& platform) {
    try {
        call.plan(platform);
    } catch (const InputError& error) {
        return dynamic_cast<const NotModelled*>(&error) == nullptr;
    }
    return true;
}

LaunchCall call_on_rows(std::string_view op, Elements rows, Elements columns, DType dtype) {
    LaunchCall call{op};
    call.values.set(quantizer::m, rows).set(quantizer::k, columns).set(quantizer::x_dtype, dtype);
    return call;
}

LaunchCall product_call(std::string_view op, const Projection& projection, Elements rows) {
    LaunchCall call{op};
    call.values.set(sizes::m, rows).set(sizes::k, projection.k).set(sizes::n, projection.n);
    return call;
}

LaunchCall add_norm_call(const Projection& projection, Elements rows, const Serving& serving) {
    LaunchCall call = call_on_rows("add_rms_norm_quant", rows, projection.k, serving.dtype);
    call.values.set(add_rms_norm_quant::epsilon, serving.norms->epsilon);
    call.values.set(add_rms_norm_quant::has_beta, serving.norms->have_bias);
    return call;
}

/// Without a limit, vllm-ascend passes all rows as one group.
LaunchCall shared_swiglu_call(const Projection& down, Elements rows, const Serving& serving) {
    LaunchCall call = call_on_rows("dequant_swiglu", rows, 2 * down.k, DType::int32);
    call.values.set(dequant_swiglu::swiglu_mode, 1);
    if (serving.swiglu_limit > 0) {
        call.values.set(dequant_swiglu::swiglu_limit, serving.swiglu_limit);
    } else {
        call.values.set(dequant_swiglu::group_sizes, Shape{rows});
    }
    return call;
}

/// msmodelslim stores the scale and the bias as the kernel wants them. From compressed-tensors, the loader passes the
/// product of the two scales, and the layer's own bias, in the model's type.
void set_static_types(Values& values, const Projection& projection, const Serving& serving, const Soc& soc) {
    if (serving.format == CheckpointFormat::compressed_tensors && serving_rules(soc).loads_compressed_tensors) {
        values.set(sizes::x2_scale_dtype, serving.dtype);
        if (projection.has_bias) values.set(sizes::bias_dtype, serving.dtype);
        return;
    }
    values.set(sizes::x2_scale_dtype, serving.dtype == DType::bfloat16 ? DType::float32 : DType::int64);
    values.set(sizes::bias_dtype, DType::int32);
}

void set_dynamic_types(Values& values, const ServedProjection& served, const Serving& serving, const Soc& soc) {
    values.set(sizes::x2_scale_dtype, serving_rules(soc).casts_weight_scales ? serving.dtype : DType::float32);
    if (served.projection.has_bias) values.set(sizes::bias_dtype, serving.dtype);
    const bool keeps_sums = served.in_fused_expert && served.projection.is_gate_up();
    if (keeps_sums) values.set(sizes::out_dtype, DType::int32);
    values.set(sizes::per_token, !keeps_sums);
}

/// The output is float16 in any model, and a bias is added afterwards.
void set_w4a4_types(Values& values) {
    values.set(sizes::x1_dtype, DType::int4).set(sizes::x2_dtype, DType::int4);
    values.set(sizes::transpose_x2, true).set(sizes::x2_format, Format::nd);
    values.set(sizes::x2_scale_dtype, DType::float32).set(sizes::per_token, true).set(sizes::out_dtype, DType::float16);
}

LaunchCall grouped_call(std::string_view op, const ServedProjection& served, const RoutedRows& routed,
                        const Serving& serving) {
    LaunchCall call = product_call(op, served.projection, routed.capacity);
    call.values.set(grouped_matmul::group_sizes, routed.group_sizes);
    if (serving.eplb) call.values.set(grouped_matmul::tensor_lists, true);
    if (served.scheme.is_int4()) call.values.set(sizes::x2_dtype, DType::int4);
    return call;
}

/// With int4 weights, the scales are words and the output is bfloat16 in any model.
LaunchCall scaled_grouped_call(const ServedProjection& served, const RoutedRows& routed, const Serving& serving) {
    LaunchCall call = grouped_call("grouped_matmul", served, routed, serving);
    const bool is_int4 = served.scheme.is_int4();
    call.values.set(sizes::out_dtype, is_int4 ? DType::bfloat16 : serving.dtype).set(sizes::per_token, true);
    call.values.set(sizes::x2_scale_dtype, is_int4 ? DType::int64 : serving.dtype);
    if (is_int4) call.values.set(sizes::bias_dtype, DType::float32);
    return call;
}

/// With fusion_ops_gmmswigluquant off. Neither way applies swiglu_limit.
ExpertCalls unfused_gate_up_calls(const ServedProjection& served, const RoutedRows& routed, const Serving& serving) {
    const Elements columns = served.projection.n;
    if (routed.dispatch != Dispatch::mc2)
        return {{scaled_grouped_call(served, routed, serving)},
                ServedCall{dynamic_quant_call(routed.capacity, columns / 2, serving), "swiglu_quant"}};
    LaunchCall sums = grouped_call("grouped_matmul", served, routed, serving);
    sums.values.set(sizes::out_dtype, DType::int32);
    LaunchCall activation = call_on_rows("dequant_swiglu", routed.capacity, columns, DType::int32);
    activation.values.set(dequant_swiglu::group_sizes, routed.group_sizes);
    return {{sums}, ServedCall{activation}};
}

}  // namespace

ServedCall quantizer_call(const ServedProjection& served, bool after_add_norm, Elements rows, const Serving& serving,
                          const Platform& platform) {
    const Projection& projection = served.projection;
    const bool is_static = serving.runs_static(served);
    LaunchCall plain = call_on_rows(is_static ? "static_quant" : "dynamic_quant", rows, projection.k, serving.dtype);
    if (served.scheme.is_int4()) plain.values.set(quantizer::out_dtype, DType::int4);

    if (served.in_fused_expert && !projection.is_gate_up()) {
        const LaunchCall fused = shared_swiglu_call(projection, rows, serving);
        return is_modelled(fused, platform) ? ServedCall{fused} : ServedCall{plain, dequant_swiglu::profiler_type};
    }
    if (!after_add_norm || !serving.norms) return {plain};
    // The compiler's only pattern for vllm-ascend's norm and a dynamic quantizer has a bias.
    if (!is_static) return {plain, serving.norms->have_bias ? "AddRmsNormDynamicQuant" : ""};
    const LaunchCall fused = add_norm_call(projection, rows, serving);
    if (serving.dtype == DType::bfloat16 && is_modelled(fused, platform)) return {fused};
    return {plain, add_rms_norm_quant::profiler_type};
}

LaunchCall dynamic_quant_call(Elements rows, Elements columns, const Serving& serving) {
    return call_on_rows("dynamic_quant", rows, columns, serving.dtype);
}

LaunchCall matmul_call(const ServedProjection& served, Elements rows, const Serving& serving, const Soc& soc) {
    LaunchCall call = product_call(quant_matmul_operator().name(), served.projection, rows);
    call.values.set(sizes::out_dtype, serving.dtype).set(sizes::transpose_x2, serving_rules(soc).transposes_weights);
    call.values.set(sizes::x2_format,
                    serving.nd_weights && serving_rules(soc).has_nd_weights ? Format::nd : Format::nz);
    if (served.scheme.is_int4()) {
        set_w4a4_types(call.values);
    } else if (serving.runs_static(served)) {
        set_static_types(call.values, served.projection, serving, soc);
    } else {
        set_dynamic_types(call.values, served, serving, soc);
    }
    return call;
}

ExpertCalls expert_calls(const ServedProjection& served, const RoutedRows& routed, const Serving& serving,
                         const Platform& platform) {
    const LaunchCall plain = scaled_grouped_call(served, routed, serving);
    if (!served.projection.is_gate_up() || !serving_rules(platform.soc).has_grouped_matmul) return {{plain}};
    const bool is_int4 = served.scheme.is_int4();
    if (!serving.fuses_experts && !is_int4) return unfused_gate_up_calls(served, routed, serving);
    LaunchCall fused = grouped_call("grouped_swiglu", served, routed, serving);
    if (serving.swiglu_limit > 0) fused.values.set(grouped_swiglu::swiglu_limit, serving.swiglu_limit);
    if (is_int4 || is_modelled(fused, platform)) return {{fused}};
    return {{plain, "GroupedMatmulSwigluQuant"}};
}

}  // namespace cubesim
