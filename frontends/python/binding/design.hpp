// What the two halves of cubesim._core.design share: the caller's line, and errors that name such lines.
#pragma once

#include "base/error.hpp"
#include "frontends/python/binding/binding.hpp"
#include "studies/design/builder.hpp"

namespace cubesim::python {

/// The line that called into the binding or, with `wrapped`, the one that called that function.
Count calling_line(design::ProgramBuilder& program, bool wrapped = false);

/// Raises cubesim.design.ProgramError. An error that names no line gets `line`.
[[noreturn]] void raise_located(const ProgramError& error, const std::vector<std::string>& files, Count line = 0);

template <class Work>
decltype(auto) with_located_errors(const design::ProgramBuilder& program, Count line, Work work) {
    try {
        return work();
    } catch (const ProgramError& error) {
        raise_located(error, program.files(), line);
    }
}

/// From a name, or a NumPy or torch type.
DType dtype_from(nb::handle dtype);

void bind_design_tensors(nb::module_& module);
void bind_design_cores(nb::module_& module);

}  // namespace cubesim::python
