#include "model/run/input_layouts.hpp"

#include <algorithm>

namespace cubesim {

InputLayouts::InputLayouts(ChipState& chip, std::span<const Region> regions, std::span<const std::size_t> plain)
    : chip_(chip), regions_(regions), layouts_(regions.size()) {
    for (const std::size_t region : plain) layouts_[region].plain = std::exchange(chip.regions[region], nullptr);
}

std::optional<HostRows> InputLayouts::input_rows(const Copy& op) const {
    if (!is_input(op.src) || op.dst.space != Space::l1 || op.bytes % block_bytes != 0 || op.surplus != 0)
        return std::nullopt;
    const Count rows = op.bytes / block_bytes;
    const std::byte* plain = layouts_[op.src.region].plain;
    if (plain == nullptr) {
        return HostRows{chip_.regions[op.src.region] + op.src.offset, rows, op.bursts * block_bytes, block_bytes,
                        op.src_pitch};
    }

    // As plain rows, it has to be a rectangle of one matrix: the same rows of strips that are neighbours.
    const MatrixShape& shape = regions_[op.src.region].shape;
    const Bytes strip_bytes = shape.nz_height() * block_bytes;
    const Count matrix = op.src.offset / shape.matrix_bytes(Format::nz);
    const Bytes inside = op.src.offset % shape.matrix_bytes(Format::nz);
    const Bytes left = inside / strip_bytes * block_bytes;
    const Count top = inside % strip_bytes / block_bytes;
    const bool is_rectangle = inside % block_bytes == 0 && top < shape.rows && top + rows <= shape.nz_height() &&
                              (op.bursts == 1 || op.src_pitch == strip_bytes) &&
                              left + (op.bursts - 1) * block_bytes < shape.row_bytes;
    if (!is_rectangle) return std::nullopt;
    return HostRows{plain + (matrix * shape.rows + top) * shape.row_bytes + left, std::min(rows, shape.rows - top),
                    std::min(op.bursts * block_bytes, shape.row_bytes - left), shape.row_bytes};
}

std::optional<HostRows> InputLayouts::input_rows(const Nd2Nz& op) const {
    if (!is_input(op.src) || layouts_[op.src.region].plain != nullptr) return std::nullopt;
    return HostRows{chip_.regions[op.src.region] + op.src.offset, op.rows, op.row_bytes, op.rows > 1 ? op.pitch : 0};
}

void InputLayouts::block(std::size_t region) {
    Layout& layout = layouts_[region];
    std::call_once(layout.once, [&] {
        const MatrixShape& shape = regions_[region].shape;
        layout.blocked = ByteBuffer(shape.bytes(Format::nz));
        nd_to_nz(shape, {layout.plain, static_cast<std::size_t>(shape.bytes(Format::nd))}, layout.blocked.span());
        chip_.regions[region] = layout.blocked.data();
    });
}

}  // namespace cubesim
