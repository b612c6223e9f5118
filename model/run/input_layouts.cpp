#include "model/run/input_layouts.hpp"

#include <algorithm>
#include <utility>

namespace cubesim {

InputLayouts::InputLayouts(ChipState& chip, std::span<const Region> regions, std::span<const std::size_t> plain)
    : chip_(chip), regions_(regions), layouts_(regions.size()) {
    for (const std::size_t region : plain) layouts_[region].plain = std::exchange(chip.regions[region], nullptr);
}

std::optional<HostRows> InputLayouts::input_rows(const Copy& op) const {
    if (!is_input(op.src) || op.dst.space != Space::l1 || op.bytes % data_block_bytes != 0 || op.surplus != 0)
        return std::nullopt;
    const Count rows = op.bytes / data_block_bytes;
    if (layouts_[op.src.region].plain == nullptr) {
        return HostRows{given(op.src.region, op.src.offset), rows, op.bursts * data_block_bytes, data_block_bytes,
                        op.src_pitch};
    }

    // As plain rows, it has to be a rectangle of one matrix: the same rows of strips that are neighbours.
    const MatrixShape& shape = regions_[op.src.region].shape;
    const Bytes strip_bytes = shape.nz_height() * data_block_bytes;
    const Count matrix = op.src.offset / shape.matrix_bytes(Format::nz);
    const Bytes inside = op.src.offset % shape.matrix_bytes(Format::nz);
    const Bytes left = inside / strip_bytes * data_block_bytes;
    const Count top = inside % strip_bytes / data_block_bytes;
    const bool is_rectangle = inside % data_block_bytes == 0 && top < shape.rows && top + rows <= shape.nz_height() &&
                              (op.bursts == 1 || op.src_pitch == strip_bytes) &&
                              left + (op.bursts - 1) * data_block_bytes < shape.row_bytes;
    if (!is_rectangle) return std::nullopt;
    return HostRows{given(op.src.region, (matrix * shape.rows + top) * shape.row_bytes + left),
                    std::min(rows, shape.rows - top), std::min(op.bursts * data_block_bytes, shape.row_bytes - left),
                    shape.row_bytes};
}

std::optional<HostRows> InputLayouts::input_rows(const Nd2Nz& op) const {
    if (!is_input(op.src) || layouts_[op.src.region].plain != nullptr) return std::nullopt;
    return HostRows{given(op.src.region, op.src.offset), op.rows, op.row_bytes, op.rows > 1 ? op.pitch : 0};
}

const std::byte* InputLayouts::given(std::size_t region, Bytes offset) const {
    const Layout& layout = layouts_[region];
    if (layout.parts.empty()) return (layout.plain != nullptr ? layout.plain : chip_.regions[region]) + offset;
    const Format format = layout.plain != nullptr ? Format::nd : regions_[region].format;
    const Bytes part_bytes = regions_[region].shape.bytes(format) / std::ssize(layout.parts);
    return layout.parts[offset / part_bytes] + offset % part_bytes;
}

void InputLayouts::block(std::size_t region) {
    Layout& layout = layouts_[region];
    std::call_once(layout.once, [&] {
        layout.blocked = ByteBuffer(regions_[region].bytes());
        const std::span parts =
            layout.parts.empty() ? std::span<const std::byte* const>(&layout.plain, 1) : layout.parts;
        const std::size_t part_bytes = layout.blocked.span().size() / parts.size();
        MatrixShape shape = regions_[region].shape;
        shape.batches /= std::ssize(parts);
        for (std::size_t part = 0; part < parts.size(); ++part) {
            const std::span<std::byte> place = layout.blocked.span().subspan(part * part_bytes, part_bytes);
            if (layout.plain == nullptr) {
                std::memcpy(place.data(), parts[part], place.size());
            } else {
                nd_to_nz(shape, {parts[part], static_cast<std::size_t>(shape.bytes(Format::nd))}, place);
            }
        }
        chip_.regions[region] = layout.blocked.data();
    });
}

}  // namespace cubesim
