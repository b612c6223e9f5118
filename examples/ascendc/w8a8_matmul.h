// A per-token W8A8 matmul for Atlas A2 and A3, for any shape. Copy it, and change it.
//
//     out = bfloat16((x @ weight^T) * channelScale * tokenScale)
//
// It uses only Ascend C's public API, but the vendor's compiler has never built it.
//
// The work goes in rounds. In each, a cube core multiplies one block of the output over its part of k, and stores the
// sums in a slot of the workspace. The vector cores then add up the parts and scale them, while the cube goes on.
#pragma once

#include "kernel_operator.h"

// The rows and columns of a block, in multiples of 16.
#ifndef TILE_M
#define TILE_M 128
#endif
#ifndef TILE_N
#define TILE_N 256
#endif
// The depth of k that one load brings into L1, in multiples of 32, and how many such loads L1 holds.
#ifndef TILE_K
#define TILE_K 512
#endif
#ifndef STAGES
#define STAGES 2
#endif
// The cube cores that share each block, along k.
#ifndef SPLIT_K
#define SPLIT_K 1
#endif
// The vector cores beside each cube core, 1 or 2. Fewer start sooner.
#ifndef VECTORS
#define VECTORS 2
#endif

namespace w8a8 {

using namespace AscendC;

static_assert(TILE_M > 0 && TILE_M % 16 == 0 && TILE_N > 0 && TILE_N % 16 == 0,
              "TILE_M and TILE_N are multiples of 16");
static_assert(TILE_M <= 1024 && TILE_N <= 1024, "L0A and L0B must each hold two steps of 32");
static_assert(TILE_K > 0 && TILE_K % 32 == 0, "TILE_K is a multiple of 32");
static_assert(STAGES > 0 && SPLIT_K > 0, "STAGES and SPLIT_K are at least 1");

// A fractal is 16 rows by 32 of k. NZ stores a matrix in strips that are one fractal wide.
constexpr uint32_t FRACTAL_ROWS = 16;
constexpr uint32_t STRIP = 32;
constexpr uint32_t FRACTAL_BYTES = FRACTAL_ROWS * STRIP;

constexpr uint32_t SLOTS = 2;
constexpr uint32_t SLOT_SUMS = TILE_M * TILE_N;

// Cross-core flags.
constexpr uint16_t SUMS_READY = 0;
constexpr uint16_t SLOT_FREE = 1;
constexpr uint16_t ALL_VECTORS = 2;

struct Sizes {
    uint32_t m, k, n;
};

__aicore__ inline uint32_t Least(uint32_t a, uint32_t b) { return a < b ? a : b; }
__aicore__ inline uint32_t CeilDivide(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
__aicore__ inline uint32_t RoundUpTo(uint32_t a, uint32_t b) { return CeilDivide(a, b) * b; }

struct Block {
    uint32_t row, column, rows, columns;
    uint32_t pitch;  // the columns in whole fractals, as the sums are stored
};

// Which block a core takes in each round. The SPLIT_K cores that share one are neighbours.
struct Walk {
    __aicore__ Walk(const Sizes& sizes, uint32_t core) : sizes(sizes), core(core) {}

    __aicore__ uint32_t Rounds() const { return CeilDivide(blocks, teams); }
    __aicore__ uint32_t Index(uint32_t round) const { return round * teams + core / SPLIT_K; }
    __aicore__ bool HasBlock(uint32_t round) const { return Index(round) < blocks; }

    __aicore__ Block BlockOf(uint32_t round) const {
        const uint32_t row = Index(round) / across * TILE_M;
        const uint32_t column = Index(round) % across * TILE_N;
        const uint32_t columns = Least(TILE_N, sizes.n - column);
        return {row, column, Least(TILE_M, sizes.m - row), columns, RoundUpTo(columns, FRACTAL_ROWS)};
    }

    __aicore__ uint32_t SlotOf(uint32_t round, uint32_t part) const {
        return ((core / SPLIT_K * SPLIT_K + part) * SLOTS + round % SLOTS) * SLOT_SUMS;
    }

    Sizes sizes;
    uint32_t core;
    uint32_t teams = GetBlockNum() / SPLIT_K;
    uint32_t across = CeilDivide(sizes.n, TILE_N);
    uint32_t blocks = CeilDivide(sizes.m, TILE_M) * across;
    uint32_t partDepth = RoundUpTo(CeilDivide(sizes.k, SPLIT_K), STRIP);
    uint32_t parts = CeilDivide(sizes.k, partDepth);  // a short k leaves some cores without one
};

// Global memory to L1, to L0, through the cube, and out to the workspace.
class Cube {
public:
    __aicore__ Cube(TPipe& pipe, GM_ADDR x, GM_ADDR weight, GM_ADDR workspace, const Sizes& sizes)
        : walk_(sizes, GetBlockIdx()) {
        x_.SetGlobalBuffer(reinterpret_cast<__gm__ int8_t*>(x));
        weight_.SetGlobalBuffer(reinterpret_cast<__gm__ int8_t*>(weight));
        sums_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(workspace));
        pipe.InitBuffer(a1_, STAGES, TILE_M * TILE_K);
        pipe.InitBuffer(b1_, STAGES, TILE_N * TILE_K);
        pipe.InitBuffer(a2_, 2, TILE_M * STEP_K);
        pipe.InitBuffer(b2_, 2, TILE_N * STEP_K);
        pipe.InitBuffer(co1_, 2 * SLOT_SUMS * sizeof(int32_t) <= L0C_BYTES ? 2 : 1, SLOT_SUMS * sizeof(int32_t));
    }

    __aicore__ void Run() {
        const uint32_t part = walk_.core % SPLIT_K;
        for (uint32_t round = 0; round < walk_.Rounds(); ++round) {
            const bool works = walk_.HasBlock(round) && part < walk_.parts;
            if (works) Multiply(walk_.BlockOf(round), part * walk_.partDepth);
            if (round >= SLOTS) CrossCoreWaitFlag(SLOT_FREE);
            if (works) Store(walk_.BlockOf(round), walk_.SlotOf(round, part));
            CrossCoreSetFlag<2, PIPE_FIX>(SUMS_READY);
        }
    }

private:
    static constexpr uint32_t L0C_BYTES = 128 * 1024;
    static constexpr uint32_t L0_DEPTH = 32 * 1024 / (TILE_M > TILE_N ? TILE_M : TILE_N) / STRIP * STRIP;
    static constexpr uint32_t STEP_K = L0_DEPTH < TILE_K ? L0_DEPTH : TILE_K;

    __aicore__ void Multiply(const Block& block, uint32_t first) {
        const uint32_t end = Least(first + walk_.partDepth, walk_.sizes.k);
        const LocalTensor<int32_t> sums = co1_.AllocTensor<int32_t>();
        for (uint32_t chunk = first; chunk < end; chunk += TILE_K) {
            const uint32_t depth = Least(TILE_K, end - chunk);
            LocalTensor<int8_t> a = FetchX(block, chunk, depth);
            LocalTensor<int8_t> b = FetchWeight(block, chunk, depth);
            for (uint32_t step = 0; step < depth; step += STEP_K)
                Step(sums, a, b, block, step, Least(STEP_K, depth - step), chunk + step == first);
            a1_.FreeTensor(a);
            b1_.FreeTensor(b);
        }
        co1_.EnQue(sums);
    }

    __aicore__ LocalTensor<int8_t> FetchX(const Block& block, uint32_t chunk, uint32_t depth) {
        const LocalTensor<int8_t> a = a1_.AllocTensor<int8_t>();
        const Nd2NzParams toNz(1, block.rows, depth, 0, walk_.sizes.k, RoundUpTo(block.rows, FRACTAL_ROWS), 1, 0);
        DataCopy(a, x_[uint64_t{block.row} * walk_.sizes.k + chunk], toNz);
        a1_.EnQue(a);
        return a1_.DeQue<int8_t>();
    }

    __aicore__ LocalTensor<int8_t> FetchWeight(const Block& block, uint32_t chunk, uint32_t depth) {
        const LocalTensor<int8_t> b = b1_.AllocTensor<int8_t>();
        const uint64_t height = RoundUpTo(walk_.sizes.n, FRACTAL_ROWS);
        const GlobalTensor<int8_t> source = weight_[chunk * height + uint64_t{block.column} * STRIP];
        const uint32_t strips = CeilDivide(depth, STRIP);
        if (height - block.pitch <= UINT16_MAX) {
            DataCopy(b, source, DataCopyParams(strips, block.pitch, height - block.pitch, 0));
        } else {  // the gap between strips does not fit its field
            for (uint32_t strip = 0; strip < strips; ++strip)
                DataCopy(b[strip * block.pitch * STRIP], source[strip * height * STRIP], block.pitch * STRIP);
        }
        b1_.EnQue(b);
        return b1_.DeQue<int8_t>();
    }

    // L0A wants the fractals of each 16 rows together, and L0B keeps the order of L1.
    __aicore__ void Step(const LocalTensor<int32_t>& sums, const LocalTensor<int8_t>& a, const LocalTensor<int8_t>& b,
                         const Block& block, uint32_t step, uint32_t depth, bool isFirst) {
        const uint32_t high = CeilDivide(block.rows, FRACTAL_ROWS);
        const uint32_t wide = block.pitch / FRACTAL_ROWS;
        const uint32_t deep = CeilDivide(depth, STRIP);
        LocalTensor<int8_t> left = a2_.AllocTensor<int8_t>();
        for (uint32_t i = 0; i < high; ++i) {
            LoadData(left[i * deep * FRACTAL_BYTES], a,
                     LoadData2DParams(step / STRIP * high + i, deep, high, 0, 0, false, 0));
        }
        a2_.EnQue(left);
        LocalTensor<int8_t> right = b2_.AllocTensor<int8_t>();
        LoadData(right, b, LoadData2DParams(step / STRIP * wide, deep * wide, 1, 0, 0, false, 0));
        b2_.EnQue(right);

        left = a2_.DeQue<int8_t>();
        right = b2_.DeQue<int8_t>();
        // Whole fractals of rows, since a single row would be read in another layout.
        Mmad(sums, left, right, MmadParams(high * FRACTAL_ROWS, block.pitch, depth, 0, false, isFirst));
        if (high * wide < 10) PipeBarrier<PIPE_M>();  // or the next product overtakes so small a one
        a2_.FreeTensor(left);
        b2_.FreeTensor(right);
    }

    __aicore__ void Store(const Block& block, uint32_t slot) {
        LocalTensor<int32_t> sums = co1_.DeQue<int32_t>();
        Fixpipe(sums_[slot], sums,
                FixpipeParamsV220(block.pitch, block.rows, RoundUpTo(block.rows, FRACTAL_ROWS), block.pitch, false));
        co1_.FreeTensor(sums);
    }

    Walk walk_;
    GlobalTensor<int8_t> x_, weight_;
    GlobalTensor<int32_t> sums_;
    TQue<TPosition::A1, 1> a1_;
    TQue<TPosition::B1, 1> b1_;
    TQue<TPosition::A2, 1> a2_;
    TQue<TPosition::B2, 1> b2_;
    TQue<TPosition::CO1, 1> co1_;
};

// From sums in the workspace to the output. The vector cores of a block's cubes share its rows.
class Epilogue {
public:
    __aicore__ Epilogue(TPipe& pipe, GM_ADDR channelScale, GM_ADDR tokenScale, GM_ADDR out, GM_ADDR workspace,
                        const Sizes& sizes)
        : walk_(sizes, GetBlockIdx() / GetSubBlockNum()) {
        channelScale_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(channelScale));
        tokenScale_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(tokenScale));
        out_.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(out));
        sums_.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(workspace));
        pipe.InitBuffer(parts_, 2, PASS_ROWS * TILE_N * sizeof(int32_t));
        pipe.InitBuffer(scales_, 2, (TILE_N + PASS_ROWS) * sizeof(float));
        pipe.InitBuffer(results_, 2, PASS_ROWS * TILE_N * sizeof(bfloat16_t));
        pipe.InitBuffer(totals_, PASS_ROWS * TILE_N * sizeof(float));
        pipe.InitBuffer(tokenBlocks_, PASS_ROWS * ONE_BLK_SIZE);
    }

    __aicore__ void Run() {
        for (uint32_t round = 0; round < walk_.Rounds(); ++round) {
            CrossCoreWaitFlag(SUMS_READY);
            AwaitOtherParts();
            if (walk_.HasBlock(round)) FinishShare(round);
            if (round + SLOTS >= walk_.Rounds()) continue;
            AwaitOtherParts();
            CrossCoreSetFlag<2, PIPE_MTE2>(SLOT_FREE);
        }
    }

private:
    static constexpr uint32_t LANES = 64;
    static constexpr uint32_t FLOATS_PER_BLOCK = ONE_BLK_SIZE / sizeof(float);
    static constexpr uint32_t PASS_ROWS = TILE_N <= 128 ? 64 : 8192 / TILE_N / FLOATS_PER_BLOCK * FLOATS_PER_BLOCK;

    __aicore__ static void AwaitOtherParts() {
        if constexpr (SPLIT_K > 1) {
            CrossCoreSetFlag<0, PIPE_MTE2>(ALL_VECTORS);
            CrossCoreWaitFlag(ALL_VECTORS);
        }
    }

    __aicore__ void FinishShare(uint32_t round) {
        const Block block = walk_.BlockOf(round);
        const uint32_t sharers = SPLIT_K * GetSubBlockNum();
        const uint32_t share = CeilDivide(block.rows, sharers);
        const uint32_t first = GetBlockIdx() % sharers * share;
        const uint32_t end = Least(first + share, block.rows);
        for (uint32_t row = first; row < end; row += PASS_ROWS) {
            const Block pass{block.row + row, block.column, Least(PASS_ROWS, end - row), block.columns, block.pitch};
            FetchScales(pass);
            AddParts(round, row * block.pitch, pass.rows * block.pitch);
            Scale(pass);
            Store(pass);
        }
    }

    __aicore__ void FetchScales(const Block& pass) {
        const LocalTensor<float> scales = scales_.AllocTensor<float>();
        const DataCopyPadExtParams<float> noPadding(false, 0, 0, 0);
        DataCopyPad(scales, channelScale_[pass.column], DataCopyExtParams(1, pass.columns * sizeof(float), 0, 0, 0),
                    noPadding);
        DataCopyPad(scales[TILE_N], tokenScale_[pass.row], DataCopyExtParams(1, pass.rows * sizeof(float), 0, 0, 0),
                    noPadding);
        scales_.EnQue(scales);
    }

    __aicore__ void AddParts(uint32_t round, uint32_t offset, int32_t count) {
        const LocalTensor<int32_t> totals = totals_.Get<int32_t>();
        for (uint32_t part = 0; part < walk_.parts; ++part) {
            LocalTensor<int32_t> sums = parts_.AllocTensor<int32_t>();
            DataCopy(sums, sums_[walk_.SlotOf(round, part) + offset], count);
            parts_.EnQue(sums);
            sums = parts_.DeQue<int32_t>();
            if (walk_.parts == 1) {
                Cast(totals_.Get<float>(), sums, RoundMode::CAST_RINT, count);
            } else if (part == 0) {
                Adds(totals, sums, 0, count);
            } else {
                Add(totals, totals, sums, count);
            }
            parts_.FreeTensor(sums);
            PipeBarrier<PIPE_V>();
        }
        if (walk_.parts > 1) Cast(totals_.Get<float>(), totals, RoundMode::CAST_RINT, count);
    }

    // Each instruction takes 64 columns, with a repeat for each row.
    __aicore__ void Scale(const Block& pass) {
        const LocalTensor<float> values = totals_.Get<float>();
        const LocalTensor<float> tokens = tokenBlocks_.Get<float>();
        LocalTensor<float> scales = scales_.DeQue<float>();
        const uint8_t rowBlocks = pass.pitch / FLOATS_PER_BLOCK;
        Brcb(tokens, scales[TILE_N], CeilDivide(pass.rows, FLOATS_PER_BLOCK), BrcbRepeatParams(1, 8));
        PipeBarrier<PIPE_V>();
        for (uint32_t column = 0; column < pass.columns; column += LANES) {
            Mul(values[column], values[column], scales[column], Least(LANES, pass.columns - column), pass.rows,
                BinaryRepeatParams(1, 1, 1, rowBlocks, rowBlocks, 0));
        }
        scales_.FreeTensor(scales);
        PipeBarrier<PIPE_V>();
        for (uint32_t column = 0; column < pass.columns; column += LANES) {
            Mul(values[column], values[column], tokens, Least(LANES, pass.columns - column), pass.rows,
                BinaryRepeatParams(1, 1, 0, rowBlocks, rowBlocks, 1));
        }
        PipeBarrier<PIPE_V>();
    }

    __aicore__ void Store(const Block& pass) {
        LocalTensor<bfloat16_t> results = results_.AllocTensor<bfloat16_t>();
        Cast(results, totals_.Get<float>(), RoundMode::CAST_RINT, pass.rows * pass.pitch);
        PipeBarrier<PIPE_V>();
        results_.EnQue(results);
        results = results_.DeQue<bfloat16_t>();
        const uint32_t gap = (walk_.sizes.n - pass.columns) * sizeof(bfloat16_t);
        DataCopyPad(out_[uint64_t{pass.row} * walk_.sizes.n + pass.column], results,
                    DataCopyExtParams(pass.rows, pass.columns * sizeof(bfloat16_t), 0, gap, 0));
        results_.FreeTensor(results);
    }

    Walk walk_;
    GlobalTensor<float> channelScale_, tokenScale_;
    GlobalTensor<bfloat16_t> out_;
    GlobalTensor<int32_t> sums_;
    TQue<TPosition::VECIN, 1> parts_, scales_;
    TQue<TPosition::VECOUT, 1> results_;
    TBuf<TPosition::VECCALC> totals_, tokenBlocks_;
};

}  // namespace w8a8

// x is (m, k) with k at most 65535, and the weight is (n, k) in NZ. Launch a multiple of SPLIT_K cores, with a
// workspace of SLOTS * SLOT_SUMS int32 for each.
__global__ __mix__(1, VECTORS) void w8a8_matmul(uint64_t syncAddress, GM_ADDR x, GM_ADDR weight, GM_ADDR channelScale,
                                                GM_ADDR tokenScale, GM_ADDR out, GM_ADDR workspace, w8a8::Sizes sizes) {
    AscendC::SetSyncBaseAddr(syncAddress);
    AscendC::TPipe pipe;
    if ASCEND_IS_AIC {
        w8a8::Cube(pipe, x, weight, workspace, sizes).Run();
    } else {
        w8a8::Epilogue(pipe, channelScale, tokenScale, out, workspace, sizes).Run();
    }
}
