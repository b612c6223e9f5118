#include "model/run/fusion/chain_step.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "model/units/units.hpp"

namespace cubesim {
namespace {

template <std::size_t Size>
void repeat_rows(const LaneRuns& runs) {
    const auto [first, rows, dst_pitch, src_pitch, b_pitch, scalar] = runs;
    for (Count row = 0; row < rows; ++row) {
        const auto unit = load<std::array<std::byte, Size>>(first.a + row * src_pitch);
        std::byte* dst = first.dst + row * dst_pitch;
        Bytes done = 0;
        for (; done + Bytes{Size} <= first.lanes; done += Size) std::memcpy(dst + done, &unit, Size);
        if (done < first.lanes) std::memcpy(dst + done, &unit, first.lanes - done);
    }
}

void move_rows(HostIsa isa, const LaneRuns& runs, const RowOperand& source) {
    vectorised(isa, [&] {
        if (source.is_repeated && source.bytes == 2) return repeat_rows<2>(runs);
        if (source.is_repeated && source.bytes == 4) return repeat_rows<4>(runs);
        if (source.is_repeated || runs.first.lanes == data_block_bytes) return repeat_rows<data_block_bytes>(runs);
        for (Count row = 0; row < runs.repeats; ++row)
            std::memmove(runs.first.dst + row * runs.dst_pitch, runs.first.a + row * runs.a_pitch, runs.first.lanes);
    });
}

void run_step(const ChainStep& step, const PlainStep& work, const Strip& strip) {
    const auto& [vector, a, given_b] = work;
    const Place& b = given_b.bytes > 0 ? given_b : a;
    const bool is_one_run = is_lanewise(vector) && step.dst.is_dense() && a.is_dense() && b.is_dense();
    const LaneRuns runs{
        {strip.at(step.dst), strip.at(a), strip.at(b), is_one_run ? strip.rows * step.lanes : step.lanes},
        is_one_run ? 1 : strip.rows,
        step.dst.pitch,
        a.pitch,
        b.pitch};
    vector == nullptr ? move_rows(strip.core.chip.host_isa, runs, a) : compute_lanes(*vector, runs, strip.core);
}

void run_step(const ChainStep& step, const PassStep& work, const Strip& strip) {
    const auto rows_at = [&](const Place& place) { return PassRows{strip.at(place), place.pitch, place.is_repeated}; };
    std::array<FloatTerm, max_float_pass_terms> terms;
    std::array<std::array<float, floats_per_block>, max_float_pass_terms> scalars;
    for (std::size_t i = 0; i < work.terms.size(); ++i) {
        const auto& [operation, operand, with_scalar, is_bfloat16] = work.terms[i];
        if (with_scalar != nullptr) scalars[i].fill(strip.core.value_of(with_scalar->scalar).as_float());
        terms[i] = {
            operation,
            with_scalar != nullptr ? PassRows{reinterpret_cast<std::byte*>(&scalars[i]), 0, true} : rows_at(operand),
            is_bfloat16};
    }
    FloatPass pass{
        strip.rows, step.lanes,       work.from, rows_at(work.source), std::span(terms).first(work.terms.size()),
        work.to,    rows_at(step.dst)};
    const auto is_dense = [](const Place& place) { return place.is_dense(); };
    if (step.dst.is_dense() && work.source.is_dense() &&
        std::ranges::all_of(work.terms, is_dense, &PassStep::Term::operand))
        pass.lanes *= std::exchange(pass.rows, 1);
    run_float_pass(strip.core.chip.host_isa, pass, strip.core.cast_overflow());
}

}  // namespace

void Strip::run(const ChainStep& step) const {
    std::visit([&](const auto& work) { run_step(step, work, *this); }, step.work);
}

std::byte* Strip::at(const Place& place) const {
    if (place.is_scratch) return scratch + place.start.offset * max_rows;
    if (!place.is_global()) return core.at(Space::ub, place.start.offset + top * place.pitch);
    if (top == 0) inputs.require_own_format(place.start.region);
    return core.at(place.start + offsets[place.global] + top * place.pitch);
}

}  // namespace cubesim
