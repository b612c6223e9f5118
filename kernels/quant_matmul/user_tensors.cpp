// From a matmul's tensors as a user has them to the call that torch_npu would make.
#include "base/numbers/elements.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/quant_matmul/validation.hpp"
#include "kernels/scale_pack/operator.hpp"
#include "kernels/toolkit/int4.hpp"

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

/// An operand is int4 if its field says so, or if both are packed. An x2 that is still in blocks follows x1.
void take_int4_tensors(Values& values, Tensors& inputs) {
    const auto is_packed = [](const Tensor& each) { return each.dtype == DType::int32 || each.dtype == DType::int4; };
    const bool are_packed = is_packed(inputs[qm::x1]) && (!inputs[qm::x2] || is_packed(inputs[qm::x2]));
    for (const auto& [slot, field] : {std::pair{qm::x1, qm::x1_dtype}, {qm::x2, qm::x2_dtype}}) {
        if (are_packed) values.set_default(field, DType::int4);
        if (inputs[slot] && values.find(field) == DType::int4) inputs.set(slot, as_int4(inputs[slot], slot.name));
    }
}

/// vllm-ascend's A4W4 weight is a transposed view of (n, k/8), and a file of that view has the shape (k/8, n). Only a
/// square one could as well be the matrix that is viewed.
void take_saved_view(Values& values, Tensors& inputs) {
    const Tensor x1 = inputs[qm::x1];
    const Tensor view = inputs[qm::x2];
    if (x1.dtype != DType::int32 || view.dtype != DType::int32 || x1.shape.empty() || view.shape.size() != 2) return;
    const Elements words = rows_of(view.shape);
    const Elements n = columns_of(view.shape);
    if (values.is_on(qm::transpose_x2) || words != x1.shape.back() || words == n) return;
    const Tensor stored = Tensor::allocate({n, words}, DType::int32);
    for (Elements index = 0; index < words * n; ++index)
        store(stored.bytes.data(), index % n * words + index / n, load<std::int32_t>(view.bytes.data(), index));
    inputs.set(qm::x2, stored);
    values.set(qm::transpose_x2, true);
}

DType out_dtype_in(const Values& values) { return values.find(qm::out_dtype).value_or(DType::float16); }

/// Where the API wants scale words, torch_npu packs a float32 scale with its offset. Returns whether that is so here.
bool pack_scale(DType out, Tensors& inputs) {
    const Tensor scale = inputs[qm::x2_scale];
    if (passed_scale_dtype(scale.dtype, out, bool{inputs[qm::x1_scale]}) == scale.dtype) return false;
    inputs.set(qm::x2_scale, packed_scale_words(scale, inputs[qm::x2_offset]));
    inputs.set(qm::unpacked_scale, scale);
    return true;
}

/// An operand that is no matrix gives no product, and validation then names it.
Shape product_shape(const Shape& x1, const Shape& x2, const Values& arguments) {
    if (x1.size() < 2 || x2.size() < 2) return {};
    return matrix_shape(broadcast_batches(batch_of(x1), batch_of(x2)),
                        arguments.is_on(qm::transpose_x1) ? columns_of(x1) : rows_of(x1),
                        arguments.is_on(qm::transpose_x2) ? rows_of(x2) : columns_of(x2));
}

DType raw_bias_dtype(const RawTensor& bias, const Problem& problem) {
    if (!problem.bias_dtype && problem.needs_vector_epilogue())
        throw InputError("{}: this call takes several types of bias, so give --bias-dtype", bias.file);
    return problem.bias_dtype.value_or(DType::int32);
}

}  // namespace

Tensor weight_in_blocks(const Tensor& blocks, const Shape& shape, DType dtype) {
    if (dtype == DType::int4 && blocks.dtype == DType::int32 && !blocks.shape.empty()) {
        Tensor bytes{blocks.shape, DType::int8, blocks.bytes, blocks.owner};
        bytes.shape.back() *= size_of(DType::int32);
        return weight_in_blocks(bytes, shape, dtype);
    }
    const Shape storage =
        nz_storage_shape(matrix_shape(batch_of(shape), rows_of(shape), bytes_for(columns_of(shape), dtype)));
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
    return {shape, dtype, blocks.bytes, blocks.owner, Format::nz};
}

Call QuantMatmul::call_from_tensors(const Values& arguments, Tensors& inputs) const {
    if (inputs[qm::x1].dtype == DType::int32) {
        Values types;
        take_int4_tensors(types, inputs);
    }
    // torch_npu passes the packed offset on as well, which does nothing with int8 output and is refused with any other.
    const DType out = out_dtype_in(arguments);
    if (pack_scale(out, inputs) && out == DType::int8) inputs.erase(qm::x2_offset);

    const Tensor& x1 = inputs[qm::x1];
    const Tensor& x2 = inputs[qm::x2];
    const bool nz = x2.format == Format::nz || arguments.find(qm::x2_format) != Format::nd;
    const Shape storage = nz && x2.shape.size() >= 2 ? nz_storage_shape(x2.shape, x2.dtype) : x2.shape;
    Call call{{{qm::x1, TensorDescription{x1.shape, x1.dtype}},
               {qm::x2, TensorDescription{x2.shape, x2.dtype, nz ? Format::nz : Format::nd, {}, storage}},
               {qm::out, TensorDescription{product_shape(x1.shape, x2.shape, arguments), out}}},
              arguments};
    for (const TensorSlot& slot : {qm::x2_scale, qm::x1_scale, qm::x2_offset, qm::bias, qm::y_scale}) {
        if (inputs[slot]) call.tensors.set(slot, description_of(inputs[slot]));
    }
    call.attributes.set_default(qm::api, nz ? "weight_nz" : "v5");
    return call;
}

void QuantMatmul::complete_inputs(Values& stated, Tensors& inputs) const {
    if (!inputs.contains(qm::x1) || !inputs.contains(qm::x2_scale) ||
        inputs.contains(qm::x2) == inputs.contains(qm::x2_nz)) {
        throw InputError("values need --x1, --x2-scale, and one of --x2 and --x2-nz");
    }
    if (stated.find(qm::bias_dtype) && !inputs[qm::bias])
        throw InputError("--bias-dtype disagrees with the tensors, where it is absent: give --bias");
    if (stated.is_on(qm::per_token) && !inputs[qm::x1_scale])
        throw InputError("--per-token disagrees with the tensors, where it is absent: give --x1-scale");
    take_saved_view(stated, inputs);
    take_int4_tensors(stated, inputs);
    if (inputs.contains(qm::x2_nz)) {
        const TensorDescription weight = *call_from_fields(with_sizes_from(inputs, stated)).tensors[qm::x2];
        inputs.set(qm::x2, weight_in_blocks(inputs[qm::x2_nz], weight.shape, *weight.dtype));
        inputs.erase(qm::x2_nz);
    }
    // A study's offset is only for packing, whatever the output.
    if (pack_scale(out_dtype_in(stated), inputs)) inputs.erase(qm::x2_offset);
}

bool QuantMatmul::is_equivalent(std::string_view field, const Values& stated, const Values& found) const {
    for (const TypedField<Shape>& batch : {qm::batch, qm::x2_batch}) {
        if (field == batch.name) return approximate_count(stated.at(batch)) == approximate_count(found.at(batch));
    }
    if (field == qm::x1_dtype.name || field == qm::x2_dtype.name)
        return stated[field] == Value(DType::int8) && !found.contains(field);
    const DType scale =
        passed_scale_dtype(stated.find(qm::x2_scale_dtype), out_dtype_in(found), found.is_on(qm::per_token));
    return field == qm::x2_scale_dtype.name && holds_scale_words(scale) &&
           holds_scale_words(found.at(qm::x2_scale_dtype));
}

void QuantMatmul::add_raw(const Values& stated, const ByName<RawTensor>& raw, Tensors& inputs) const {
    Values values = stated;
    Tensors shaped = inputs;  // complete_inputs() must still see the operands as they came
    take_saved_view(values, shaped);
    take_int4_tensors(values, shaped);
    values.set(qm::per_token, raw.contains(qm::x1_scale) || inputs.contains(qm::x1_scale));
    const Problem problem = problem_of(with_sizes_from(shaped, values));
    const Call call = call_from_problem(problem);
    const auto add = [&](const TensorSlot& slot, DType dtype, const std::vector<Shape>& shapes) {
        if (raw.contains(slot)) inputs.set(slot, raw[slot].as(dtype, shapes));
    };
    add(qm::x1, problem.operands, {call.tensors[qm::x1]->shape});
    add(qm::x2, problem.operands, {call.tensors[qm::x2]->shape});
    const MatrixShape stored = problem.x2_shape();
    add(qm::x2_nz, DType::int8, {nz_storage_shape(matrix_shape(problem.x2_batch, stored.rows, stored.row_bytes))});
    add(qm::x2_scale, values.find(qm::x2_scale_dtype).value_or(problem.x2_scale_dtype),
        {call.tensors[qm::x2_scale]->shape, {1}});
    add(qm::x2_offset, DType::float32, {{problem.n}, {1}});
    add(qm::x1_scale, DType::float32, {{problem.m}});
    if (raw.contains(qm::bias)) {
        add(qm::bias, raw_bias_dtype(raw[qm::bias], problem),
            {{problem.n}, matrix_shape(problem.out_batch(), 1, problem.n)});
    }
}

}  // namespace cubesim
