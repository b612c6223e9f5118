// cubesim.design.Tensor, which is sliced as a NumPy array is.
#include "frontends/python/binding/design.hpp"

namespace cubesim::python {
namespace {

/// A slice stops at the tensor's edge. An integer keeps its axis, with a size of 1.
Span span_of_index(nb::handle index, Elements size) {
    if (nb::isinstance<nb::slice>(index)) {
        const auto [first, end, step, length] = nb::borrow<nb::slice>(index).compute(size);
        if (step != 1) throw ProgramError("a slice cannot have a step");
        return {first, static_cast<Elements>(length)};
    }
    Elements at = 0;
    if (!nb::try_cast(index, at)) throw nb::type_error("an index is an integer or a slice");
    if (at < -size || at >= size) throw nb::index_error(fmt::format("index {} of an axis of {}", at, size).c_str());
    return {at < 0 ? at + size : at, 1};
}

TensorView indexed_view(TensorView view, nb::handle key) {
    const nb::tuple indices = nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
    if (indices.size() > view.rank) throw ProgramError("{} has no {} axes", view.text(), indices.size());
    std::size_t axis = 0;
    const auto next_span = [&](Elements size) {
        return axis < indices.size() ? span_of_index(indices[axis++], size) : Span{0, size};
    };
    if (view.rank == 3) {
        const Span matrices = next_span(view.shape().front());
        if (matrices.size != 1) throw ProgramError("take one matrix at a time of {}", view.text());
        view = view.matrix(matrices.first);
    }
    const Span down = view.rank == 1 ? Span{0, 1} : next_span(view.rows());
    return design::checked_slice(view, down, next_span(view.columns()));
}

/// A tensor does not know its program, so Python's own traceback names the line.
template <class Work>
TensorView derived_view(Work work) {
    try {
        return work();
    } catch (const ProgramError& error) {
        raise_located(error, {});
    }
}

nb::tuple shape_tuple(const TensorView& view) {
    return view.rank == 2 ? nb::make_tuple(view.rows(), view.columns()) : nb::tuple(nb::cast(view.shape()));
}

}  // namespace

void bind_design_tensors(nb::module_& module) {
    nb::class_<TensorView>(module, "Tensor")
        .def_prop_ro("shape", shape_tuple)
        .def_prop_ro("dtype", [](const TensorView& view) { return name_of(view.dtype); })
        .def_ro("transposed", &TensorView::transposed)
        .def_prop_ro(
            "T", [](const TensorView& view) { return derived_view([&] { return design::checked_transpose(view); }); })
        .def("__repr__", [](const TensorView& view) { return fmt::format("<Tensor {}>", view.text()); })
        .def("__getitem__", [](const TensorView& view,
                               nb::handle key) { return derived_view([&] { return indexed_view(view, key); }); })
        .def(
            "view",
            [](const TensorView& view, const Shape& shape, nb::handle dtype, Elements offset) {
                const DType type = dtype.is_none() ? view.dtype : dtype_from(dtype);
                return derived_view([&] { return design::checked_view(view, shape, type, offset); });
            },
            nb::arg("shape"), nb::arg("dtype") = nb::none(), nb::arg("offset") = 0);
}

}  // namespace cubesim::python
