#include <nanobind/ndarray.h>

#include "device/runtime_lock.hpp"
#include "frontends/python/binding/binding.hpp"
#include "frontends/python/binding/npu_driver.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim::python {
namespace {

DType dtype_of_argument(std::string_view tensor, std::string_view name) {
    if (name == "int4")
        throw InputError(
            "{} is int4 with a byte for each value: pack eight into each int32, as "
            "npu_convert_weight_to_int4pack does",
            tensor);
    try {
        return parse_dtype(name);
    } catch (const InputError&) {
        throw Refusal(Status::invalid_parameter, "its type",
                      fmt::format("{} is {}, which the operator never takes{}", tensor, name,
                                  name == "float64" ? ": cast it to float32" : ""));
    }
}

/// Asking for no format lets NumPy lend an array of any type.
void* address_of_buffer(nb::handle array) {
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
    void* address = view.buf;
    PyBuffer_Release(&view);
    return address;
}

Tensor borrowed_tensor(std::string_view name, nb::handle passed) {
    const auto parts = nb::cast<nb::tuple>(passed);
    Tensor tensor{nb::cast<Shape>(parts[2]), dtype_of_argument(name, nb::cast<std::string_view>(parts[3]))};
    void* start = parts[1].is_none() ? address_of_buffer(parts[0]) : PyLong_AsVoidPtr(parts[1].ptr());
    tensor.bytes = std::span(static_cast<std::byte*>(start), element_count(tensor.shape) * size_of(tensor.dtype));
    return tensor;
}

Tensor borrowed_list(std::string_view name, nb::handle passed) {
    std::vector<Tensor> members;
    std::vector<TensorDescription> descriptions;
    for (const nb::handle member : passed) {
        members.push_back(borrowed_tensor(name, member));
        descriptions.push_back({members.back().shape, members.back().dtype});
    }
    stack_of(descriptions, name);  // which refuses tensors that are not alike
    return Tensor::list_of(members);
}

nb::dlpack::dtype dlpack_dtype(DType dtype, bool has_bfloat16) {
    using Code = nb::dlpack::dtype_code;
    Code code = is_float(dtype) ? Code::Float : Code::Int;
    if (dtype == DType::uint64) code = Code::UInt;
    if (dtype == DType::bfloat16) code = has_bfloat16 ? Code::Bfloat : Code::UInt;
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

template <class Framework>
nb::object array_over(const Tensor& tensor, nb::dlpack::dtype dtype) {
    const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
    const nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
    return nb::ndarray<Framework>(tensor.bytes.data(), shape.size(), shape.data(), owner, nullptr, dtype).cast();
}

}  // namespace

Unlocked::Unlocked()
    : poller_([] {
          if (npu::is_attached() && !device::current_call().empty()) return;  // or the two locks might deadlock
          const device::RuntimeLock::Pause pause;
          const nb::gil_scoped_acquire gil;
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
      }) {}

Tensors borrowed_tensors(const nb::dict& passed) {
    Tensors tensors;
    for (const auto& [key, item] : passed) {
        const auto name = nb::cast<std::string_view>(key);
        tensors.set(name, nb::isinstance<nb::list>(item) ? borrowed_list(name, item) : borrowed_tensor(name, item));
    }
    return tensors;
}

nb::object exported(const Tensor& result, bool as_torch) {
    const Tensor tensor = without_int4(result);
    const nb::dlpack::dtype dtype = dlpack_dtype(tensor.dtype, as_torch);
    return as_torch ? array_over<nb::pytorch>(tensor, dtype) : array_over<nb::numpy>(tensor, dtype);
}

Values values_from(const nb::dict& given, const Operator& op) {
    Values values;
    for (const auto& [key, item] : given) {
        const auto name = nb::cast<std::string_view>(key);
        if (item.is_none()) continue;
        if (nb::isinstance<nb::bool_>(item)) {
            values.set(name, nb::cast<bool>(item));
        } else if (nb::isinstance<nb::int_>(item)) {
            values.set(name, nb::cast<std::int64_t>(item));
        } else if (nb::isinstance<nb::float_>(item)) {
            values.set(name, nb::cast<double>(item));
        } else if (nb::isinstance<nb::str>(item)) {
            const auto word = nb::cast<std::string>(item);
            const auto field = std::ranges::find(op.fields(), name, &Field::name);
            values.set(name, field == op.fields().end() ? Value(word) : field->parse(word));
        } else {
            values.set(name, nb::cast<Shape>(item));
        }
    }
    return values;
}

}  // namespace cubesim::python
