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

/// From a dictionary of what tensors.py calls Passed. The bytes stay the caller's.
Tensors borrowed_tensors(const nb::dict& passed);

/// A torch tensor or a NumPy array over the same bytes. NumPy has no bfloat16, and gets uint16 for it.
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
