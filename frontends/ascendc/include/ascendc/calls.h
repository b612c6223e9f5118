// All that passes between the headers and the runtime: plain structs, which any compiler lays out alike.
#pragma once

#include <cstdint>

#include "parameters.h"

namespace cubesim::ascendc {
namespace calls {

/// In the order of the engine's DType. Any other type travels as the unsigned integer of its size.
// clang-format off
enum class Type : uint8_t {
    int8, int16, int32, int64, uint64, float16, bfloat16, float32, int4, uint8, uint16, uint32,
};
// clang-format on

constexpr int32_t no_buffer = -1;

/// The first element of a tensor.
struct Operand {
    uint64_t address = 0;
    uint64_t bound = 0;  ///< the end of a local tensor's buffer, or the pointer that a global tensor was given
    AscendC::Hardware memory = AscendC::Hardware::MAX;
    Type type = Type::uint8;
    bool bypass_l2 = false;
    int32_t buffer = no_buffer;  ///< if it is one of a queue's
};

// ---- The core

enum class Question : uint8_t { groups, block, sub_block, sub_blocks, pipe_slot };
struct Ask {
    Question question;
};
struct InitSocState {};
struct Refuse {
    const char* what;  ///< is not modelled
};

// ---- The scalar unit

struct GetValue {
    Operand src;
};
struct SetValue {
    Operand dst;
    uint64_t bits;
};
struct FlushCache {
    Operand line;
    bool all;
};
struct ReadTiling {
    void* dst;
    const void* src;
    uint64_t bytes;
};

// ---- Pipes and queues

struct Buffer {
    int32_t number = no_buffer;
    uint32_t start = 0;
    uint32_t bytes = 0;
};
struct ControlPipe {
    enum class Action : uint8_t { open, reset, destroy } action;
};
/// Returns the start.
struct Reserve {
    AscendC::Hardware memory;
    uint32_t bytes;
};
/// Returns the queue's number, which counts from 1.
struct InitQueue {
    AscendC::TPosition from, to;
    int32_t depth;
    uint8_t buffers;
    uint32_t bytes;
};
struct UseQueue {
    enum class Action : uint8_t { alloc, enque, deque, free, await_frees, count_enqueued, count_idle } action;
    int32_t queue;
    Buffer* buffer;  ///< given to enque and free, and filled in by alloc and deque
};
struct UseEventId {
    enum class Action : uint8_t { fetch, alloc, release } action;
    AscendC::HardEvent event;
    int32_t id;
};

// ---- Flags

struct UseFlag {
    bool waits;
    AscendC::HardEvent event;
    int32_t id;
};
struct PipeBarrier {
    pipe_t pipe;
};
struct CrossCoreSet {
    uint8_t mode;
    pipe_t pipe;
    uint16_t id;
};
struct CrossCoreWait {
    uint16_t id;
};
struct SyncAll {
    bool vectors_only;
};

// ---- Transfers

struct CopyBlocks {
    Operand dst, src;
    AscendC::DataCopyParams params;
};
struct CopyElements {
    Operand dst, src;
    uint32_t count;
};
struct CopyBytes {
    Operand dst, src;
    AscendC::DataCopyExtParams params;
    AscendC::DataCopyPadParams padding;
};
struct CopyToNz {
    Operand dst, src;
    AscendC::Nd2NzParams params;
};
struct FillBlocks {
    Operand dst;
    AscendC::InitConstValueParams<uint64_t> params;
};
struct SetAtomic {
    bool adds;
    Type type;
};

// ---- The cube

struct LoadFractals {
    Operand dst, src;
    AscendC::LoadData2DParams params;
};
struct LoadTransposed {
    Operand dst, src;
    AscendC::LoadData2dTransposeParams params;
};
struct SetFeatureMap {
    AscendC::Load3DWindow params;  ///< its padList, l1H and l1W, for the side that fMatrixCtrl names
};
struct LoadWindow {
    Operand dst, src;
    AscendC::Load3DWindow params;
};
struct Multiply {
    Operand c, a, b, bias;
    AscendC::MmadParams params;
};
struct WriteSums {
    Operand dst, src, words;
    AscendC::FixpipeParamsV220 params;
};

}  // namespace calls

/// `side` is the g_coreType of the code that calls. The runtime takes the return address for the call's line.
template <class Call>
#ifdef __clang__
__attribute__((nomerge))
#endif
uint64_t
perform(int32_t side, const Call& call);

// ---- Launches

/// What `cubesim cc` has read off a kernel's definition.
struct Declaration {
    const char* name;
    const char* parameters;  ///< their names, each followed by a comma
    KernelMetaType type;     ///< KERNEL_TYPE_MAX if it states none
    bool auto_sync;
};

/// Every kernel starts with this call, and returns at once if the runtime wanted only to hear it.
bool declare(int32_t side, const Declaration& declaration);
uint64_t tiling_key();
/// Ends the process if a kernel calls it, and returns to the host.
void fail_assertion(const char* condition, const char* message);

/// One copy of the code behind a launch. `site` and `name` are the same in both copies.
struct KernelEntry {
    uint64_t site;
    const char* name;
    void (*run)(const void* body);
    bool has_work;  ///< for the unit of its kind of core
};
bool add_entry(int32_t side, const KernelEntry& entry);

struct LaunchRequest {
    uint64_t site;
    const char* name;
    const void* body;
    const void* const* pointers;  ///< one for each argument, and null for one that is no pointer
    uint32_t arguments;
    uint32_t groups;
    void* stream;
};
void launch_kernel(const LaunchRequest& request);

}  // namespace cubesim::ascendc
