#include "studies/run/tensor_files.hpp"

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "base/files/npy.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/dtype_rules.hpp"

namespace cubesim {
namespace {

using std::filesystem::path;

template <class Read>
Tensor naming_file(const path& file, const Read& read) {
    try {
        return read();
    } catch (const InputError& error) {
        throw InputError("{}: {}", file.string(), error.what());
    }
}

Tensor load_if_npy(const path& file, std::optional<DType> bits_of = std::nullopt) {
    if (file.empty() || !is_npy_path(file)) return {};
    return naming_file(file, [&, bytes = map_file(file)] { return parse_npy(bytes, bits_of); });
}

/// The bytes as the first of `shapes` that they fill.
Tensor load_raw(const path& file, DType dtype, const std::vector<Shape>& shapes) {
    Tensor tensor = map_file(file);
    const auto bytes_of = [&](const Shape& shape) {
        double bytes = size_of(dtype);
        for (const Elements size : shape) bytes *= size;
        return bytes;
    };
    const auto shape = std::ranges::find(shapes, static_cast<double>(tensor.bytes.size()), bytes_of);
    if (shape == shapes.end()) {
        throw InputError(
            "{}: it has {} bytes, but {} {} takes {:.15g}; a .bin file gets its sizes and type from the options",
            file.string(), tensor.bytes.size(), name_of(dtype), shape_text(shapes.front()), bytes_of(shapes.front()));
    }
    return {*shape, dtype, tensor.bytes, tensor.owner};
}

/// Raw files take the sizes that the options leave open from the .npy files beside them.
Request with_sizes_from(const MatmulOperands& operands, Request request) {
    const auto take_matrix = [](const Tensor& tensor, bool transposed, auto& rows, auto& columns,
                                std::optional<Shape>& batch) {
        if (tensor.shape.size() < 2) return;
        rows = rows.value_or(tensor.shape.end()[transposed ? -1 : -2]);
        columns = columns.value_or(tensor.shape.end()[transposed ? -2 : -1]);
        batch = batch.value_or(Shape(tensor.shape.begin(), tensor.shape.end() - 2));
    };
    take_matrix(operands.x1, request.transpose_x1, request.m, request.k, request.batch);
    take_matrix(operands.x2, request.transpose_x2, request.k, request.n, request.x2_batch);
    if (!request.n && operands.x2_scale.size() > 1) request.n = operands.x2_scale.size();
    return request;
}

DType raw_bias_dtype(const path& file, const Problem& problem) {
    if (!problem.bias_dtype && problem.needs_vector_epilogue())
        throw InputError("{}: this call takes several types of bias, so give --bias-dtype", file.string());
    return problem.bias_dtype.value_or(DType::int32);
}

void load_raw_operands(const TensorPaths& paths, Request request, MatmulOperands& operands) {
    request.per_token = !paths.x1_scale.empty();
    const Problem problem = problem_of(request);
    const MatmulCall call = call_for(problem);
    const auto load = [](Tensor& tensor, const path& file, DType dtype, const std::vector<Shape>& shapes) {
        if (!file.empty() && !tensor) tensor = load_raw(file, dtype, shapes);
    };
    const std::vector<Shape> per_channel_or_one{call.x2_scale->shape, {1}};
    load(operands.x1, paths.x1, DType::int8, {call.x1->shape});
    load(operands.x2, paths.x2, DType::int8, {call.x2->shape});
    load(operands.x2_scale, paths.x2_scale, request.x2_scale_dtype.value_or(problem.x2_scale_dtype),
         per_channel_or_one);
    load(operands.x2_offset, paths.x2_offset, DType::float32, {{problem.n}, {1}});
    load(operands.x1_scale, paths.x1_scale, DType::float32, {{problem.m}});
    if (!paths.bias.empty() && !operands.bias)
        load(operands.bias, paths.bias, raw_bias_dtype(paths.bias, problem),
             {{problem.n}, matrix_shape(problem.out_batch(), 1, problem.n)});
    if (paths.x2_nz.empty()) return;

    const Shape storage = nz_storage_shape(call.x2->shape);
    operands.x2_nz = load_if_npy(paths.x2_nz, DType::int8);
    load(operands.x2_nz, paths.x2_nz, DType::int8, {storage});
    // Only a flat array may differ in shape: any other would be a plain matrix, or one blocked the other way round.
    if (operands.x2_nz.dtype != DType::int8 || (operands.x2_nz.shape != storage && operands.x2_nz.shape.size() != 1)) {
        throw InputError(
            "{}: it is {} {}, but this weight in NZ is int8 {}, or that flattened; a plain matrix goes to --x2",
            paths.x2_nz.string(), name_of(operands.x2_nz.dtype), shape_text(operands.x2_nz.shape), shape_text(storage));
    }
    operands.x2 = {call.x2->shape};
}

}  // namespace

bool is_npy_path(const path& file) {
    const std::string extension = lower_case(file.extension().string());
    if (extension != ".npy" && extension != ".bin")
        throw InputError("{}: a tensor's file must end in .npy, or in .bin for raw bytes", file.string());
    return extension == ".npy";
}

Tensor map_file(const path& file) {
    namespace ipc = boost::interprocess;
    std::error_code error;
    const auto size = std::filesystem::file_size(file, error);
    if (error || size == 0) throw InputError("{}: {}", file.string(), error ? error.message() : "it is empty");
    try {
        const auto region =
            std::make_shared<ipc::mapped_region>(ipc::file_mapping(file.c_str(), ipc::read_only), ipc::read_only);
        return {{static_cast<Elements>(size)},
                DType::int8,
                {static_cast<std::byte*>(region->get_address()), region->get_size()},
                region};
    } catch (const ipc::interprocess_exception& failure) {
        throw InputError("{}: {}", file.string(), failure.what());
    }
}

Tensor load_vector(const path& file, DType raw_dtype) {
    return is_npy_path(file) ? load_if_npy(file)
                             : load_raw(file, raw_dtype, {{ceil_div(map_file(file).size(), size_of(raw_dtype))}});
}

MatmulOperands load_operands(const TensorPaths& paths, const Request& request) {
    if (paths.x1.empty() || paths.x2_scale.empty() || paths.x2.empty() == paths.x2_nz.empty()) {
        throw InputError("values need --x1, --x2-scale, and one of --x2 and --x2-nz");
    }
    MatmulOperands operands{.x1 = load_if_npy(paths.x1),
                            .x2 = load_if_npy(paths.x2),
                            .x2_scale = load_if_npy(paths.x2_scale),
                            .x1_scale = load_if_npy(paths.x1_scale),
                            .x2_offset = load_if_npy(paths.x2_offset),
                            .bias = load_if_npy(paths.bias)};
    const auto is_raw = [](const path& file) { return !file.empty() && !is_npy_path(file); };
    if (!paths.x2_nz.empty() ||
        std::ranges::any_of(std::array{paths.x1, paths.x2, paths.x2_scale, paths.x1_scale, paths.x2_offset, paths.bias},
                            is_raw)) {
        load_raw_operands(paths, with_sizes_from(operands, request), operands);
    }
    return operands;
}

Tensor load_output(const path& file, const Problem& problem) {
    const Shape shape = problem.out_dimensions();
    if (!is_npy_path(file)) return load_raw(file, problem.out_dtype, {shape});
    return naming_file(file, [&, dump = load_if_npy(file, problem.out_dtype)] { return as_output_of(problem, dump); });
}

}  // namespace cubesim
