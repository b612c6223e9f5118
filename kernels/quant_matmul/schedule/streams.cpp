#include "kernels/quant_matmul/schedule/streams.hpp"

#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/schedule/walk.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

/// The cube of every mixed kernel first clears the mailbox, with a fill, nine stores and a barrier. We leave out the
/// system workspace that they write to, and charge scalar code of about their 0.2 us.
constexpr Count mailbox_clearing_instructions = 200;

}  // namespace

Stream direct_stream(const KernelSetup& setup, Count core) {
    const Tiling& tiling = setup.tiling;
    const Variant& variant = tiling.variant();
    Assembler code(setup.soc.family);
    code.emit(library_start_up(tiling.kernel, setup.soc));
    if (variant.clears_output)
        clear_output(code, setup.soc, setup.tensors, setup.problem.batches(), core, tiling.used_cores);
    Allocator l1;
    MatmulLoop loop = setup.matmul_loop(code, core, l1);
    WriteOut write_out(code, setup.soc, setup.tensors, {tiling.base_n, variant.unit_flag, tiling.splits_k()}, l1);
    for (const Block& block : blocks_of(setup, core)) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
        if (block.ends_pass && !variant.passes_are_blocks()) loop.drain();
        co_yield code.batch();
    }
    if (variant.passes_are_blocks()) loop.drain();
    write_out.drain();
    loop.finish();
    code.emit(Barrier{});
    co_yield code.batch();
}

Stream cube_stream(const KernelSetup& setup, Count core) {
    Assembler code(setup.soc.family);
    code.emit(library_start_up(setup.tiling.kernel, setup.soc));
    Allocator l1;
    MatmulLoop loop = setup.matmul_loop(code, core, l1);
    const std::unique_ptr<HandOff> hand_off = setup.hand_off(code, core);
    code.work(mailbox_clearing_instructions);
    hand_off->start_cube();
    Count blocks = 0;
    for (const Block& block : blocks_of(setup, core)) {
        hand_off->before_cube_block(block);
        hand_off->write_sums(block, loop.multiply(block));
        loop.release_sums();
        hand_off->after_cube_block(block);
        if (block.ends_pass && !setup.tiling.variant().passes_are_blocks()) loop.drain();
        ++blocks;
        co_yield code.batch();
    }
    hand_off->finish_cube(blocks);
    loop.drain();
    loop.finish();
    code.emit(Barrier{});
    co_yield code.batch();
}

Stream vector_stream(const KernelSetup& setup, Count core, Count vector_core) {
    const Kernel kernel = setup.tiling.kernel;
    Assembler code(setup.soc.family);
    code.emit(library_start_up(kernel, setup.soc));
    const std::unique_ptr<HandOff> hand_off = setup.hand_off(code, core);
    const std::unique_ptr<Epilogue> epilogue = setup.epilogue(code);
    hand_off->start_vector();
    for (const Block& block : blocks_of(setup, core)) {
        Span rows = block.m;
        if (variant_of(kernel).vector_cores == 2) {
            const Elements upper = rows.size / 2;
            rows = vector_core == 0 ? Span{rows.first, upper} : Span{rows.first + upper, rows.size - upper};
        }
        hand_off->before_vector_block(block);
        epilogue->prepare(block);
        hand_off->await_sums(block);
        code.work(library_work_of(kernel).vector_block);
        epilogue->finish(block, rows, hand_off->slot(block));
        hand_off->after_vector_block(block);
        co_yield code.batch();
    }
    epilogue->drain();
    hand_off->finish_vector();
    code.emit(Barrier{});
    co_yield code.batch();
}

}  // namespace cubesim
