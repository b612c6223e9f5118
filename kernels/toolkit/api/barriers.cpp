// Barriers among the cores of a launch.
#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

/// A barrier joins only cores of one kind, so the cube cores pass it on for their vector cores.
void AiCore::full_barrier(CoreKind kind) {
    constexpr Count among_cubes = 11;
    constexpr Count arrived = 12;
    constexpr Count released = 13;
    emit(Barrier{});
    if (kind == CoreKind::vector) {
        emit(CrossSet{Pipe::mte3, arrived, "vector cores arrived"});
        return emit(CrossWait{released, "all arrived"});
    }
    emit(CrossWait{arrived, "vector cores arrived"});
    emit(CrossSet{Pipe::fixpipe, among_cubes, "groups arrived", Scope::chip});
    emit(CrossWait{among_cubes, "groups arrived", Scope::chip});
    emit(CrossSet{Pipe::mte3, released, "all arrived"});
}

void AiCore::vector_barrier() {
    constexpr Count among_vectors = 14;
    emit(Barrier{});
    emit(CrossSet{Pipe::mte3, among_vectors, "vector cores arrived", Scope::chip});
    emit(CrossWait{among_vectors, "vector cores arrived", Scope::chip});
}

}  // namespace cubesim
