#include "model/run/fusion/row_chain.hpp"

#include <algorithm>

#include "model/run/fusion/chain_builder.hpp"

namespace cubesim {
namespace {

/// It should stay in the host's first cache.
constexpr Bytes scratch_bytes = 24 * kib;

/// The link that last wrote any of this source, if one did.
const ChainLink* producer_of(const Access& source, std::span<const ChainLink> earlier) {
    const auto found = std::find_if(earlier.rbegin(), earlier.rend(), [&](const ChainLink& link) {
        return may_overlap(source, link.op.access_of(link.op.dst));
    });
    return found == earlier.rend() ? nullptr : &*found;
}

/// Whether what the chain writes to UB could reach another row of this access. Results that every row writes to the
/// same place would, even if they are not kept.
bool crosses_rows(const Access& access, std::span<const ChainLink> links) {
    return std::ranges::any_of(links, [&](const ChainLink& link) {
        const Access written = link.op.access_of(link.op.dst);
        return link.op.rows > 1 && (link.is_kept || written.pitch == 0) && written.start.space == Space::ub &&
               may_overlap(access, written) && !meet_row_by_row(access, written);
    });
}

}  // namespace

bool takes_rows_of(const RowOperand& source, const RowOp& producer) {
    const RowOperand& results = producer.dst;
    return source.start == results.start && source.pitch == results.pitch && source.bytes <= results.bytes;
}

std::optional<RowChain> RowChain::of(std::span<const ChainLink> links) {
    std::vector<Producers> producers(links.size());
    for (std::size_t index = 0; index < links.size(); ++index) {
        const auto& [op, is_kept] = links[index];
        if (is_kept && crosses_rows(op.access_of(op.dst), links)) return std::nullopt;
        for (std::size_t which = 0; const RowOperand* source : op.sources()) {
            const ChainLink* producer = producers[index][which++] =
                producer_of(op.access_of(*source), links.first(index));
            if (producer == nullptr ? crosses_rows(op.access_of(*source), links)
                                    : !takes_rows_of(*source, producer->op))
                return std::nullopt;
        }
    }

    return build_chain(links, producers);
}

void RowChain::run(CoreState& core, InputLayouts& inputs, std::span<const Bytes> offsets) const {
    thread_local ByteBuffer scratch;
    if (scratch.size() < scratch_row_bytes || scratch.size() == 0)
        scratch = ByteBuffer(std::max(scratch_bytes, scratch_row_bytes));
    const Count max_rows = scratch_row_bytes == 0 ? rows : std::max<Count>(scratch_bytes / scratch_row_bytes, 1);
    for (Strip strip{core, inputs, offsets, scratch.data(), max_rows}; strip.top < rows; strip.top += max_rows) {
        strip.rows = std::min(max_rows, rows - strip.top);
        for (const ChainStep& step : steps) strip.run(step);
    }
}

}  // namespace cubesim
