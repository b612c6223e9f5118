#include "kernels/quant_matmul/schedule/streams.hpp"

#include "kernels/quant_matmul/schedule/epilogue.hpp"
#include "kernels/quant_matmul/schedule/matmul_loop.hpp"
#include "kernels/quant_matmul/schedule/write_out.hpp"

namespace cubesim {
namespace {

/// Kernels whose passes are single blocks drain only at the end.
bool drains_every_pass(Kernel kernel) { return !is_basic(kernel) && kernel != Kernel::pertoken_opt; }

}  // namespace

Stream direct_stream(const KernelSetup& setup, Count core) {
    const Kernel kernel = setup.tiling.kernel;
    Assembler code(setup.soc.family);
    code.emit(setup.start_up());
    if (kernel == Kernel::cube_split_k || kernel == Kernel::v200_general_clean) clear_output(code, setup, core);
    Allocator l1;
    MatmulLoop loop(code, setup, core, l1);
    WriteOut write_out(code, setup, l1);
    for (const Block& block : blocks_of(setup.problem, setup.tiling, core)) {
        if (block.serial > 0) code.work(setup.work().block);
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
        if (block.ends_pass && drains_every_pass(kernel)) loop.drain();
        co_yield code.batch();
    }
    if (!drains_every_pass(kernel)) loop.drain();
    write_out.drain();
    loop.finish();
    code.emit(Barrier{});
    co_yield code.batch();
}

Stream cube_stream(const KernelSetup& setup, Count core) {
    Assembler code(setup.soc.family);
    code.emit(setup.start_up());
    Allocator l1;
    MatmulLoop loop(code, setup, core, l1);
    const std::unique_ptr<HandOff> hand_off = make_hand_off(code, setup, core);
    Count blocks = 0;
    for (const Block& block : blocks_of(setup.problem, setup.tiling, core)) {
        hand_off->before_cube_block(block);
        if (block.serial > 0) code.work(setup.work().block);
        const Bytes sums = loop.multiply(block);
        const Slot slot = hand_off->slot(block);
        code.barrier(Pipe::fixpipe);
        code.emit(Fixpipe{slot.start, sums, block.m.size, block.n.size, slot.pitch});
        loop.release_sums();
        hand_off->after_cube_block(block);
        if (block.ends_pass && drains_every_pass(setup.tiling.kernel)) loop.drain();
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
    code.emit(setup.start_up());
    const std::unique_ptr<HandOff> hand_off = make_hand_off(code, setup, core);
    const std::unique_ptr<Epilogue> epilogue = multiplies_scales_first(kernel) ? make_scales_first_epilogue(code, setup)
                                                                               : make_sums_first_epilogue(code, setup);
    for (const Block& block : blocks_of(setup.problem, setup.tiling, core)) {
        Span rows = block.m;
        if (vector_cores_of(kernel) == 2) {
            const Elements upper = rows.size / 2;
            rows = vector_core == 0 ? Span{rows.first, upper} : Span{rows.first + upper, rows.size - upper};
        }
        hand_off->before_vector_block(block);
        epilogue->prepare(block);
        hand_off->await_sums(block);
        code.work(setup.work().vector_block);
        epilogue->finish(block, rows, hand_off->slot(block));
        hand_off->after_vector_block(block);
        co_yield code.batch();
    }
    epilogue->drain();
    code.emit(Barrier{});
    co_yield code.batch();
}

}  // namespace cubesim
