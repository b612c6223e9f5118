// What the parts of cubesim._core share: tensors and values on their way in and out, and work without the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/host/workers.hpp"
#include "base/interrupt.hpp"
#include "kernels/operator.hpp"
#include "studies/run/run.hpp"
#include "studies/study_options.hpp"

namespace cubesim::python {

namespace nb = nanobind;

/// While one lives, other Python threads run, and Ctrl-C stops the work.
class Unlocked {
public:
    Unlocked();

private:
    InterruptPoller poller_;
    nb::gil_scoped_release released_;
};

using WithoutGil = nb::call_guard<Unlocked>;

/// A dictionary of NumPy arrays, torch tensors, TensorLists and Blocks, without its Nones. The bytes stay the caller's,
/// unless they had to be copied. It needs the GIL to be made and to end.
class BorrowedTensors {
public:
    explicit BorrowedTensors(const nb::dict& given);

    /// The device that they are all on, or nothing for the host. Raises torch's RuntimeError if they are on several.
    std::optional<int> npu_index() const;

    /// What owns the memory of a tensor, or of the first of a list.
    nb::handle owner_of(std::string_view name) const;

    Tensors tensors;

private:
    struct Loan {
        std::string_view name;
        nb::object owner;
        int device = -1;
    };

    Tensor borrow(std::string_view name, nb::handle given, bool is_activation);
    Tensor borrow_blocks(std::string_view name, nb::handle given);
    Tensor borrow_list(std::string_view name, nb::handle given);

    std::vector<Loan> loans_;
};

/// A torch tensor or a NumPy array over the same bytes.
nb::object exported(const Tensor& tensor, bool as_torch);

/// Flags, integers and sequences of integers keep their types, and a name is read by the operator's field.
Values values_from(const nb::dict& given, const Operator& op);

/// Options to time a run, and to trace it if `trace` is not empty.
inline RunOptions timed_run_options(const Request& request, const std::string& trace) {
    return {.timing = request.timing, .with_activity = true, .tracing = request.tracing, .trace = trace};
}

/// The workers that the request asks for. Under Unlocked, Ctrl-C stops them.
inline Workers workers_for(const Request& request) {
    return {request.values.threads, [](double /*share*/) { check_interrupt(); }};
}

void bind_fitting(nb::module_& module);
void bind_keywords(nb::module_& module);
void bind_design(nb::module_& parent);
void bind_npu(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_studies(nb::module_& module);

}  // namespace cubesim::python
