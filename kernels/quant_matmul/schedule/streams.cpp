#include "kernels/quant_matmul/schedule/streams.hpp"

#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

/// The cube of every mixed kernel first clears the mailbox, with a fill, nine stores and a barrier. We leave out the
/// system workspace that they write to, and charge scalar code of about their 0.2 us.
constexpr Count mailbox_clearing_instructions = 200;

/// The cube-only kernels of A2/A3, and the 310P's general kernel.
struct DirectKernel : KernelCore<KernelSetup> {
    const Variant& variant = setup.tiling.variant();
    MatmulLoop loop = setup.matmul_loop(core, group);
    WriteOut write_out{
        core, setup.soc, setup.tensors, {setup.tiling.base_n, variant.unit_flag, setup.tiling.splits_k()}};

    Generator<OutputBlock> begin() {
        if (variant.clears_output) clear_output(core, setup.soc, setup.tensors.out, group, setup.tiling.used_cores);
        loop.begin();
        write_out.begin();
        return blocks_of(setup, group);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block); }
    void run(const OutputBlock& block) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
        if (block.ends_pass && !variant.passes_are_blocks()) loop.drain();
    }
    void finish() {
        if (variant.passes_are_blocks()) loop.drain();
        write_out.drain();
        loop.finish();
    }
};

struct MixedCubeKernel : KernelCore<KernelSetup> {
    MatmulLoop loop = setup.matmul_loop(core, group);
    std::unique_ptr<HandOff> hand_off = setup.hand_off(core, group);
    Count blocks = 0;

    Generator<OutputBlock> begin() {
        loop.begin();
        core.work(mailbox_clearing_instructions);
        hand_off->start_cube();
        return blocks_of(setup, group);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block, hand_off.get()); }
    void run(const OutputBlock& block) {
        hand_off->before_cube_block(block);
        hand_off->write_sums(block, loop.multiply(block));
        loop.release_sums();
        hand_off->after_cube_block(block);
        if (block.ends_pass && !setup.tiling.variant().passes_are_blocks()) loop.drain();
        blocks = block.serial + 1;
    }
    void finish() {
        hand_off->finish_cube(blocks);
        loop.drain();
        loop.finish();
    }
};

struct MixedVectorKernel : KernelCore<KernelSetup> {
    std::unique_ptr<HandOff> hand_off = setup.hand_off(core, group);
    std::unique_ptr<Epilogue> epilogue = setup.epilogue(core);

    Generator<OutputBlock> begin() {
        epilogue->begin();
        hand_off->start_vector();
        return blocks_of(setup, group);
    }
    Pattern pattern(const OutputBlock& block) const { return setup.tensors.pattern_of(block, 0, hand_off.get()); }
    void run(const OutputBlock& block) {
        Span rows = block.m;
        if (setup.tiling.variant().vector_cores == 2) {
            const Elements upper = rows.size / 2;
            rows = member == 1 ? Span{rows.first, upper} : Span{rows.first + upper, rows.size - upper};
        }
        hand_off->before_vector_block(block);
        epilogue->prepare(block);
        hand_off->await_sums(block);
        core.work(library_work_of(setup.tiling.kernel).vector_block);
        epilogue->finish(block, rows, hand_off->slot(block));
        hand_off->after_vector_block(block);
    }
    void finish() {
        epilogue->drain();
        hand_off->finish_vector();
    }
};

}  // namespace

Stream matmul_stream(const KernelSetup& setup, Count group, Count member) {
    const Family family = setup.soc.family;
    const ScalarWork start_up = library_start_up(setup.tiling.kernel, setup.soc);
    if (setup.tiling.walks(Walk::bands)) return pp_stream(setup, group);
    if (!setup.tiling.variant().mixed()) return kernel_stream<DirectKernel>(family, start_up, setup, group, member);
    if (member == 0) return kernel_stream<MixedCubeKernel>(family, start_up, setup, group, member);
    return kernel_stream<MixedVectorKernel>(family, start_up, setup, group, member);
}

}  // namespace cubesim
