#include "studies/device/family_turn.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

namespace cubesim {
namespace {

struct FamilyRecord {
    struct Output {
        std::size_t path_hash = 0;
        Count count = 0;
    };

    pthread_mutex_t turn{};
    std::array<Output, 1024> outputs{};
    std::size_t outputs_seen = 0;
};

FamilyRecord* map_family_record() noexcept {
    void* memory = mmap(nullptr, sizeof(FamilyRecord), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    auto* record = new (memory) FamilyRecord;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&record->turn, &attributes);
    return record;
}

/// Made when the library is loaded, since a program may fork before its first call.
FamilyRecord* const family_record = map_family_record();

}  // namespace

FamilyTurn::FamilyTurn() {
    if (family_record == nullptr) throw std::bad_alloc();
    // A process that was killed during its turn passes it on.
    if (pthread_mutex_lock(&family_record->turn) == EOWNERDEAD) pthread_mutex_consistent(&family_record->turn);
}

FamilyTurn::~FamilyTurn() { pthread_mutex_unlock(&family_record->turn); }

Count& FamilyTurn::count_for(const std::filesystem::path& output) const {
    auto& outputs = family_record->outputs;
    const std::size_t hash = std::filesystem::hash_value(output);
    auto* found = std::ranges::find(outputs, hash, &FamilyRecord::Output::path_hash);
    if (found == outputs.end()) {
        found = &outputs[family_record->outputs_seen++ % outputs.size()];
        *found = {hash};
    }
    return found->count;
}

}  // namespace cubesim
