#include <nanobind/ndarray.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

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
                                  name == "float64" ? ": it is NumPy's default, so state the type that you want" : ""));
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

Tensor tensor_at(void* start, Shape shape, DType dtype) {
    const Bytes bytes = element_count(shape) * size_of(dtype);
    return {std::move(shape), dtype, std::span(static_cast<std::byte*>(start), bytes)};
}

/// Looks a name up once. The initialiser of a static could give up the GIL, and deadlock with another thread.
nb::handle imported(PyObject*& kept, const char* module, const char* name) {
    if (kept == nullptr) kept = nb::getattr(nb::module_::import_(module), name).release().ptr();
    return kept;
}

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// What is asked of torch at every call. None of it is ever released, since it may not be after Python has ended.
struct Torch {
    /// Null until the program has imported torch.
    static const Torch* find() {
        static const Torch* found = nullptr;
        if (found != nullptr) return found;
        const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
        if (module.is_valid() && nb::hasattr(module, "from_dlpack")) found = new Torch(module);
        return found;
    }

    explicit Torch(nb::handle module)
        : tensor(nb::getattr(module, "Tensor").release()),
          parameter(nb::getattr(module.attr("nn"), "Parameter").release()),
          from_dlpack(nb::getattr(module, "from_dlpack").release()) {
        for (const DType each :
             {DType::int8, DType::bfloat16, DType::float32, DType::float16, DType::int32, DType::int64})
            dtypes.emplace_back(nb::getattr(module, std::string(name_of(each)).c_str()).release().ptr(), each);
    }

    nb::handle tensor, parameter, from_dlpack;
    std::vector<std::pair<PyObject*, DType>> dtypes;
    nb::handle data_ptr = interned("data_ptr"), dtype = interned("dtype"), get_device = interned("get_device"),
               is_contiguous = interned("is_contiguous"), is_cpu = interned("is_cpu"), is_neg = interned("is_neg"),
               is_nested = interned("is_nested"), nbytes = interned("nbytes"), shape = interned("shape"),
               placement = interned("cubesim_placement"), untyped_storage = interned("untyped_storage");
};

struct PlainTensor {
    Tensor tensor;
    nb::object storage;
    int device;
};

/// A dense torch tensor of no subclass, whose values lie whole in host memory. Nearly all are such, and this is three
/// times as fast as `passed`, which takes or refuses the others.
std::optional<PlainTensor> as_plain(nb::handle given, bool is_activation) try {
    static PyObject* has_host_memory = nullptr;
    const Torch* torch = Torch::find();
    if (torch == nullptr || !(given.type().is(torch->tensor) || given.type().is(torch->parameter))) return std::nullopt;
    const auto is_true = [](const nb::object& flag) { return flag.is(Py_True); };
    if (is_true(given.attr(torch->is_nested)) || !is_true(given.attr(torch->is_contiguous)()) ||
        is_true(given.attr(torch->is_neg)()))
        return std::nullopt;
    const nb::object dtype = given.attr(torch->dtype);
    const auto known = std::ranges::find(torch->dtypes, dtype.ptr(), &std::pair<PyObject*, DType>::first);
    const bool is_cpu = is_true(given.attr(torch->is_cpu));
    if (known == torch->dtypes.end() ||
        !(is_cpu || is_true(imported(has_host_memory, "cubesim.tensors", "has_host_memory")(given.attr("device")))))
        return std::nullopt;

    const auto address_of = [&](nb::handle owner) {
        return static_cast<std::byte*>(PyLong_AsVoidPtr(owner.attr(torch->data_ptr)().ptr()));
    };
    const nb::tuple sizes = nb::borrow<nb::tuple>(given.attr(torch->shape));
    Shape shape(sizes.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = nb::cast<Elements>(sizes[axis]);
    nb::object storage = given.attr(torch->untyped_storage)();
    const std::byte* const block = address_of(storage);
    if (block == nullptr) return std::nullopt;
    Tensor tensor = tensor_at(address_of(given), std::move(shape), known->second);
    if (!tensor || std::to_address(tensor.bytes.end()) - block > nb::cast<Bytes>(storage.attr(torch->nbytes)()))
        return std::nullopt;
    if (is_activation && (nb::hasattr(storage, torch->placement) || npu::format_at(block))) return std::nullopt;
    return PlainTensor{std::move(tensor), std::move(storage),
                       is_cpu ? -1 : nb::cast<int>(given.attr(torch->get_device)())};
} catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;  // which is how torch says that there is no storage
    return std::nullopt;
}

nb::dlpack::dtype dlpack_dtype(DType dtype, bool has_bfloat16) {
    using Code = nb::dlpack::dtype_code;
    Code code = is_float(dtype) ? Code::Float : Code::Int;
    if (dtype == DType::uint64) code = Code::UInt;
    if (dtype == DType::bfloat16) code = has_bfloat16 ? Code::Bfloat : Code::UInt;
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

template <class... Framework>
nb::object array_over(const Tensor& tensor, nb::dlpack::dtype dtype) {
    const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
    const nb::capsule owner(new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
    return nb::ndarray<Framework...>(tensor.bytes.data(), shape.size(), shape.data(), owner, nullptr, dtype).cast();
}

}  // namespace

Unlocked::Unlocked()
    : poller_([] {
          if (npu::is_attached() && !device::current_call().empty()) return;  // or the two locks might deadlock
          const device::RuntimeLock::Pause pause;
          const nb::gil_scoped_acquire gil;
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
      }) {}

BorrowedTensors::BorrowedTensors(const nb::dict& given) {
    static PyObject* tensor_list = nullptr;
    static PyObject* blocks = nullptr;
    loans_.reserve(given.size());
    for (const auto& [key, item] : given) {
        if (item.is_none()) continue;
        const auto name = nb::cast<std::string_view>(key);
        if (item.type().is(imported(tensor_list, "cubesim.tensors", "TensorList"))) {
            tensors.set(name, borrow_list(name, item));
        } else if (item.type().is(imported(blocks, "cubesim.tensors", "Blocks"))) {
            tensors.set(name, borrow_blocks(name, item));
        } else {
            tensors.set(name, borrow(name, item, name == "x" || name == "x1"));
        }
    }
}

Tensor BorrowedTensors::borrow(std::string_view name, nb::handle given, bool is_activation) {
    if (std::optional<PlainTensor> plain = as_plain(given, is_activation)) {
        loans_.push_back({name, std::move(plain->storage), plain->device});
        return std::move(plain->tensor);
    }
    static PyObject* passed = nullptr;
    const auto parts = nb::cast<nb::tuple>(imported(passed, "cubesim.tensors", "passed")(given, is_activation));
    const nb::object dense = parts[0];
    const bool is_array = parts[1].is_none();
    const DType dtype = dtype_of_argument(name, nb::cast<std::string_view>(parts[3]));
    loans_.push_back({name, dense, is_array ? -1 : nb::cast<int>(dense.attr("get_device")())});
    return tensor_at(is_array ? address_of_buffer(dense) : PyLong_AsVoidPtr(parts[1].ptr()), nb::cast<Shape>(parts[2]),
                     dtype);
}

Tensor BorrowedTensors::borrow_blocks(std::string_view name, nb::handle given) {
    const auto parts = nb::borrow<nb::tuple>(given);
    Tensor tensor = borrow(name, parts[0], false);
    tensor.shape = nb::cast<Shape>(parts[1]);
    tensor.format = Format::nz;
    if (nb::cast<bool>(parts[3])) tensor.dtype = DType::int4;
    return tensor;
}

Tensor BorrowedTensors::borrow_list(std::string_view name, nb::handle given) {
    std::vector<Tensor> members;
    std::vector<TensorDescription> descriptions;
    for (const nb::handle member : given) {
        members.push_back(borrow(name, member, false));
        descriptions.push_back({members.back().shape, members.back().dtype});
    }
    stack_of(descriptions, name);  // which refuses tensors that are not alike
    return Tensor::list_of(members);
}

std::optional<int> BorrowedTensors::npu_index() const {
    int index = -1;
    for (const Loan& loan : loans_) index = std::max(index, loan.device);
    for (const Loan& loan : loans_) {
        if (loan.device == index) continue;
        throw std::runtime_error(fmt::format(
            "Expected all tensors to be on the same device, but found at least two devices, npu:{} and {}! (for "
            "argument {})",
            index, loan.device < 0 ? "cpu" : fmt::format("npu:{}", loan.device), loan.name));
    }
    return index < 0 ? std::nullopt : std::optional(index);
}

nb::handle BorrowedTensors::owner_of(std::string_view name) const {
    return std::ranges::find(loans_, name, &Loan::name)->owner;
}

nb::object exported(const Tensor& result, bool as_torch) {
    const Tensor tensor = without_int4(result);
    const nb::dlpack::dtype dtype = dlpack_dtype(tensor.dtype, as_torch);
    if (as_torch) return Torch::find()->from_dlpack(array_over<>(tensor, dtype));  // a bare capsule is quickest
    nb::object array = array_over<nb::numpy>(tensor, dtype);
    if (tensor.dtype != DType::bfloat16) return array;
    static PyObject* bfloat16 = nullptr;
    return array.attr("view")(imported(bfloat16, "ml_dtypes", "bfloat16"));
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
