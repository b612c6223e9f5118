// From a matmul's tensors as a user has them to the call that torch_npu would make.
#include "kernels/quant_matmul/dtype_rules.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/scale_pack/operator.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

/// Fills in the sizes that the options leave open from the tensors that have a shape.
Values with_sizes_from(const Tensors& inputs, Values values) {
    const auto take_matrix = [&](const Shape& shape, const TypedField<bool>& transposed, const TypedField<Shape>& batch,
                                 const TypedField<Elements>& rows, const TypedField<Elements>& columns) {
        if (shape.size() < 2) return;
        values.set_default(values.is_on(transposed) ? columns : rows, rows_of(shape));
        values.set_default(values.is_on(transposed) ? rows : columns, columns_of(shape));
        values.set_default(batch, batch_of(shape));
    };
    take_matrix(inputs[qm::x1].shape, qm::transpose_x1, qm::batch, qm::m, qm::k);
    take_matrix(inputs[qm::x2].shape, qm::transpose_x2, qm::x2_batch, qm::k, qm::n);
    if (inputs[qm::x2_scale].size() > 1) values.set_default(qm::n, inputs[qm::x2_scale].size());
    return values;
}

void pack_scale_if_wanted(DType out, bool forwards_offset, Tensors& inputs) {
    const Tensor scale = inputs[qm::x2_scale];
    if (passed_scale_dtype(scale.dtype, out, bool{inputs[qm::x1_scale]}) == scale.dtype) return;
    inputs.set(qm::x2_scale, packed_scale_words(scale, inputs[qm::x2_offset]));
    inputs.set(qm::unpacked_scale, scale);
    // Passed on with int8 output, it would do nothing.
    if (!forwards_offset || out == DType::int8) inputs.erase(qm::x2_offset);
}

/// Takes out the values that the tensors meet in another spelling, which the plan's fields would seem to contradict.
void drop_values_met(Values& values, const Problem& outline, const Tensors& inputs) {
    for (const auto& [field, batch] : {std::pair{&qm::batch, &outline.x1_batch}, {&qm::x2_batch, &outline.x2_batch}}) {
        if (approximate_count(values.find(*field).value_or(*batch)) == approximate_count(*batch))
            values.erase(field->name);
    }
    const DType scale = inputs[qm::x2_scale].dtype;
    const DType stated =
        passed_scale_dtype(values.find(qm::x2_scale_dtype), outline.out_dtype, bool{inputs[qm::x1_scale]});
    if (holds_scale_words(stated) && holds_scale_words(scale)) values.erase(qm::x2_scale_dtype.name);
    if (values.find(qm::bias_dtype) && !inputs[qm::bias])
        throw InputError("--bias-dtype disagrees with the tensors, where it is absent: give --bias");
    if (values.is_on(qm::per_token) && !inputs[qm::x1_scale])
        throw InputError("--per-token disagrees with the tensors, where it is absent: give --x1-scale");
}

DType raw_bias_dtype(const RawTensor& bias, const Problem& problem) {
    if (!problem.bias_dtype && problem.needs_vector_epilogue())
        throw InputError("{}: this call takes several types of bias, so give --bias-dtype", bias.file);
    return problem.bias_dtype.value_or(DType::int32);
}

}  // namespace

Tensor weight_in_blocks(const Tensor& blocks, const Shape& shape) {
    const Shape storage = nz_storage_shape(shape);
    // Only a flat array may differ in shape: any other would be a plain matrix, or one blocked the other way round.
    if (blocks.dtype != DType::int8 || (blocks.shape != storage && blocks.shape.size() != 1)) {
        throw InputError(
            "the blocked weight is {} {}, but this weight in NZ is int8 {}, or that flattened; a plain matrix goes to "
            "--x2",
            name_of(blocks.dtype), shape_text(blocks.shape), shape_text(storage));
    }
    if (static_cast<double>(blocks.size()) != approximate_count(storage)) {
        throw InputError("the blocked weight has {} bytes, but NZ {} takes {:.15g}", blocks.size(), shape_text(storage),
                         approximate_count(storage));
    }
    return {shape, DType::int8, blocks.bytes, blocks.owner, Format::nz};
}

MatmulCall matmul_call_with(Values& values, Tensors& inputs) {
    if (!inputs.contains(qm::x1) || !inputs.contains(qm::x2_scale) ||
        inputs.contains(qm::x2) == inputs.contains(qm::x2_nz)) {
        throw InputError("values need --x1, --x2-scale, and one of --x2 and --x2-nz");
    }
    if (inputs.contains(qm::x2_nz)) {
        const Shape shape = call_for(problem_of(with_sizes_from(inputs, values))).x2->shape;
        inputs.set(qm::x2, weight_in_blocks(inputs[qm::x2_nz], shape));
    }
    inputs.erase(qm::x2_nz);

    // The tensors alone decide the sizes here. Where one is no matrix, validation says so.
    Values sizes;
    for (const Field& field :
         std::initializer_list<Field>{qm::transpose_x1, qm::transpose_x2, qm::x2_format, qm::out_dtype})
        sizes.set(field.name, values[field.name]);
    sizes = with_sizes_from(inputs, sizes);
    for (const TypedField<Elements>* size : {&qm::m, &qm::k, &qm::n}) sizes.set_default(*size, 0);
    const Problem outline = problem_of(sizes);
    if (inputs[qm::x2].format == Format::nz && outline.x2_format == Format::nd)
        throw InputError("--x2-format disagrees with the tensors, where it is nz");

    pack_scale_if_wanted(outline.out_dtype, values.is_on(qm::forwards_offset), inputs);
    values.erase(qm::forwards_offset.name);
    drop_values_met(values, outline, inputs);
    const Tensor& weight = inputs[qm::x2];
    MatmulCall call = call_for(outline);
    call.x1 = {inputs[qm::x1].shape, inputs[qm::x1].dtype};
    call.x2 = {weight.shape, weight.dtype, outline.x2_format, {}, weight.shape};
    if (outline.x2_format == Format::nz && weight.shape.size() >= 2)
        call.x2->storage_shape = nz_storage_shape(weight.shape);
    call.x2_scale = description_of(inputs[qm::x2_scale]);
    call.x1_scale = description_of(inputs[qm::x1_scale]);
    call.x2_offset = description_of(inputs[qm::x2_offset]);
    call.bias = description_of(inputs[qm::bias]);
    call.y_scale = description_of(inputs[qm::y_scale]);
    return call;
}

void add_raw_matmul_inputs(Values values, const ByName<RawTensor>& raw, Tensors& inputs) {
    values.set(qm::per_token, raw.contains(qm::x1_scale) || inputs.contains(qm::x1_scale));
    const Problem problem = problem_of(with_sizes_from(inputs, values));
    const MatmulCall call = call_for(problem);
    const auto add = [&](const TensorSlot& slot, DType dtype, const std::vector<Shape>& shapes) {
        if (raw.contains(slot)) inputs.set(slot, raw[slot].as(dtype, shapes));
    };
    add(qm::x1, DType::int8, {call.x1->shape});
    add(qm::x2, DType::int8, {call.x2->shape});
    add(qm::x2_nz, DType::int8, {nz_storage_shape(call.x2->shape)});
    add(qm::x2_scale, values.find(qm::x2_scale_dtype).value_or(problem.x2_scale_dtype), {call.x2_scale->shape, {1}});
    add(qm::x2_offset, DType::float32, {{problem.n}, {1}});
    add(qm::x1_scale, DType::float32, {{problem.m}});
    if (raw.contains(qm::bias)) {
        add(qm::bias, raw_bias_dtype(raw[qm::bias], problem),
            {{problem.n}, matrix_shape(problem.out_batch(), 1, problem.n)});
    }
}

}  // namespace cubesim
