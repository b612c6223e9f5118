// A panel is a piece of one operand, packed into fractals of int8 for the host's product. Those of A are in L0A's
// order. Those of B are in L0B's form, but all steps of 16 columns follow one another.
#pragma once

#include "base/host/host_isa.hpp"
#include "base/numbers/dtype.hpp"
#include "model/host/host_rows.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {

enum class Side : std::uint8_t { a, b };

/// Lines of an operand, which are rows of A or columns of B, where they lie in the host's memory.
struct OperandView {
    HostRows stored;
    bool transposed = false;  ///< a stored row holds one depth of every line
    DType dtype = DType::int8;

    bool operator==(const OperandView&) const = default;
    Elements lines() const { return transposed ? elements_in(stored.bytes, dtype) : stored.rows; }
    Elements depth() const { return transposed ? stored.rows : elements_in(stored.bytes, dtype); }

    /// Whether the host's memory runs along the lines, and not across them.
    bool is_contiguous_in_depth() const { return transposed == stored.is_blocked(); }

    /// As much of this part as there is. Whichever side is stored along the rows starts at a block.
    OperandView part(Elements first_line, Elements max_lines, Elements first_depth, Elements max_depth) const {
        const auto window = [this](Count top, Count rows, Elements left, Elements columns) {
            return OperandView{stored.window(top, bytes_for(left, dtype), rows, bytes_for(columns, dtype)), transposed,
                               dtype};
        };
        return transposed ? window(first_depth, max_depth, first_line, max_lines)
                          : window(first_line, max_lines, first_depth, max_depth);
    }

    /// Whether `next` has the same lines, from the depth at which these end.
    bool is_continued_by(const OperandView& next) const;
    void append(const OperandView& next);
};

Bytes panel_bytes(Side side, const OperandView& view);
void pack_panel(HostIsa isa, Side side, const OperandView& view, std::byte* panel);

/// The product of two packed panels of equal depth. Its sums are still to be placed.
Int8Product product_of_panels(const OperandView& a, const std::byte* a_panel, const OperandView& b,
                              const std::byte* b_panel);

}  // namespace cubesim
