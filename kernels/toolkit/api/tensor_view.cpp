#include "kernels/toolkit/api/tensor_view.hpp"

#include "base/error.hpp"

namespace cubesim {

Shape TensorView::shape() const {
    if (rank == 1) return {columns()};
    if (rank == 2) return {rows(), columns()};
    return {(end - origin.offset) / matrix_bytes(), rows(), columns()};
}

std::string TensorView::text() const {
    return fmt::format("{} {} in {}{}", name_of(dtype), shape_text(shape()), name_of(space()),
                       transposed ? ", transposed" : "");
}

void refuse_operands(std::string_view rule, const TensorView& first, const TensorView& second) {
    throw ProgramError("{}, but the operands are {} and {}", rule, first.text(), second.text());
}

}  // namespace cubesim
