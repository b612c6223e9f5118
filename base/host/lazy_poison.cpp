#include "base/host/lazy_poison.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "base/host/poison.hpp"

namespace cubesim {
namespace {

constexpr Bytes min_lazy_poison = 256 * kib;

/// Linux allows a process 65,530 mappings by default, and nearly all must be left for the program.
constexpr Count max_poison_mappings = 4096;
std::atomic<Count> poison_mappings = 0;

/// One for the whole process. Each private mapping of it shares its pages until they are written.
class PoisonFile {
public:
    static constexpr Bytes size = 4 * mib;

    PoisonFile() {
        std::vector<std::byte> bytes(size);
        poison(bytes, 0);
        is_filled_ = write(descriptor_, bytes.data(), size) == size && fstat(descriptor_, &identity_) == 0;
    }

    /// Fails if the program has closed the descriptor, as a daemon closes all, or has no mappings left.
    bool map_over(std::span<std::byte> pages) const {
        struct stat now{};
        if (!is_filled_ || fstat(descriptor_, &now) != 0) return false;
        if (now.st_dev != identity_.st_dev || now.st_ino != identity_.st_ino) return false;
        for (Bytes done = 0; done < std::ssize(pages); done += size) {
            if (mmap(&pages[done], std::min(size, std::ssize(pages) - done), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_FIXED, descriptor_, 0) == MAP_FAILED)
                return false;
        }
        return true;
    }

private:
    int descriptor_ = memfd_create("cubesim-poison", MFD_CLOEXEC);
    struct stat identity_{};
    bool is_filled_ = false;
};

/// An empty tensor if that fails.
Tensor mapped_with_poison(Bytes used, Bytes size) {
    static const PoisonFile file;
    require_host_memory(size);
    const Count mappings = 1 + ceil_div(size - used, PoisonFile::size);
    if (poison_mappings + mappings > max_poison_mappings) return {};
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return {};
    poison_mappings += mappings;
    const std::shared_ptr<void> owner(start, [=](void* mapped) {
        munmap(mapped, size);
        poison_mappings -= mappings;
    });
    const std::span bytes(static_cast<std::byte*>(start), size);
    const Bytes own_pages = round_up(used, Bytes{sysconf(_SC_PAGESIZE)});
    if (!file.map_over(bytes.subspan(own_pages))) return {};
    madvise(start, own_pages, MADV_HUGEPAGE);
    poison(bytes.subspan(used, own_pages - used), used);
    return {{size}, DType::int8, bytes, owner};
}

}  // namespace

Tensor bytes_poisoned_after(Bytes used, Bytes size) {
    // A fresh page for the used part costs several times as much as poisoning one that malloc hands out again.
    if (size - used >= std::max(min_lazy_poison, 2 * used)) {
        if (Tensor mapped = mapped_with_poison(used, size)) return mapped;
    }
    Tensor tensor = Tensor::allocate({size}, DType::int8);
    poison(tensor.bytes.subspan(used), used);
    return tensor;
}

}  // namespace cubesim
