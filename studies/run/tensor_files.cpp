#include "studies/run/tensor_files.hpp"

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "base/files/npy.hpp"
#include "base/text.hpp"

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

Tensor load_raw(const path& file, DType dtype, const std::vector<Shape>& shapes) {
    return RawTensor{map_file(file), file.string()}.as(dtype, shapes);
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

Tensor load_output(const path& file, const Problem& problem) {
    const Shape shape = problem.out_dimensions();
    if (!is_npy_path(file)) return load_raw(file, problem.out_dtype, {shape});
    return naming_file(file, [&, dump = load_if_npy(file, problem.out_dtype)] { return as_output_of(problem, dump); });
}

}  // namespace cubesim
