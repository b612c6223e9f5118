// Flags and barriers, within a core and between cores.
#include "frontends/ascendc/runtime/running_launch.hpp"

namespace cubesim::ascendc {
namespace {

/// The ids that the vendor's SyncAll uses.
namespace sync_all {
constexpr Count among_cubes = 11;
constexpr Count to_cube = 12;
constexpr Count to_vectors = 13;
constexpr Count among_vectors = 14;
constexpr std::string_view guards = "SyncAll";
}  // namespace sync_all

void set_across(Core& core, const CrossSet& set) {
    if (!core.launch.kernel.has_cross_flags) {
        core.warn(
            "cross-core flags do not work on a device in a kernel that is __vector__, __cube__ or of an _ONLY type: "
            "declare it __mix__(0, 1) or __mix__(1, 0)");
    }
    core.launch.cross_set(core, set);
}

/// A wait names no mode: it is for the barrier that this core has entered with its id, if there is one.
void wait_across(Core& core, Count id, std::string_view guards = {}) {
    CrossWait wait{id, guards};
    if (id < cross_flag_count && !core.barriers_entered[id].empty()) {
        std::vector<Scope>& entered = core.barriers_entered[id];
        wait.scope = entered.front();
        entered.erase(entered.begin());
    }
    core.launch.cross_wait(core, wait);
}

}  // namespace

CUBESIM_HANDLE(calls::UseFlag) {
    const auto [from, to] = pipes_of(call.event);
    const Flag flag{from, to, call.id};
    call.waits ? core.wait_flag(flag) : core.set_flag(flag);
    return 0;
}

CUBESIM_HANDLE(calls::PipeBarrier) {
    call.pipe == PIPE_ALL ? core.emit(Barrier{}) : core.barrier(pipe_for(call.pipe));
    return 0;
}

CUBESIM_HANDLE(calls::CrossCoreSet) {
    constexpr std::array scopes{Scope::chip, Scope::pair, Scope::group};
    if (call.mode >= scopes.size()) throw NotModelled("CrossCoreSetFlag in mode {}", call.mode);
    set_across(core, {pipe_for(call.pipe), call.id, {}, scopes[call.mode]});
    return 0;
}

CUBESIM_HANDLE(calls::CrossCoreWait) {
    wait_across(core, call.id);
    return 0;
}

CUBESIM_HANDLE(calls::SyncAll) {
    using namespace sync_all;
    core.emit(Barrier{});
    if (call.vectors_only) {
        set_across(core, {Pipe::mte3, among_vectors, guards, Scope::chip});
        wait_across(core, among_vectors, guards);
    } else if (core.kind == CoreKind::vector) {
        set_across(core, {Pipe::mte3, to_cube, guards});
        wait_across(core, to_vectors, guards);
    } else {
        wait_across(core, to_cube, guards);
        set_across(core, {Pipe::fixpipe, among_cubes, guards, Scope::chip});
        wait_across(core, among_cubes, guards);
        set_across(core, {Pipe::mte3, to_vectors, guards});
    }
    return 0;
}

}  // namespace cubesim::ascendc
