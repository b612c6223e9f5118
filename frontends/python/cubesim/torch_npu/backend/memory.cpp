// Every device storage stands on a host storage with the same bytes.
#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "backend.hpp"

namespace cubesim::npu {
namespace {

/// From this size on, a block costs only the pages that are written: a KV cache may fill the chip, but not the host.
constexpr std::size_t min_lazy_bytes = std::size_t{64} << 20;
constexpr std::size_t max_counted_bytes = std::size_t{1} << 56;

struct Block {
    Block(int device, std::size_t size)
        : device(device), bytes(std::min(size, max_counted_bytes)), fits(driver->claim(device, bytes)) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { driver->release(device, start, bytes); }

    int device;
    std::int64_t bytes;
    bool fits;
    c10::Storage host;
    void* start = nullptr;
};

struct Mapping {
    void* start;
    std::size_t bytes;
};

void delete_block(void* block) { delete static_cast<Block*>(block); }

void delete_mapping(void* context) {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(context));
    munmap(mapping->start, mapping->bytes);
}

void delete_storage(void* storage) { delete static_cast<c10::Storage*>(storage); }

std::unique_ptr<Block> block_that_fits(int device, std::size_t bytes) {
    auto block = std::make_unique<Block>(device, bytes);
    if (block->fits) return block;
    block.reset();
    const MemoryCounts counts = driver->memory(device);
    TORCH_CHECK_WITH(OutOfMemoryError, false, "NPU out of memory. Tried to allocate ", bytes, " bytes on npu:", device,
                     ", where ", counts.in_use, " of ", counts.capacity, " are in use");
}

c10::DataPtr pointer_into(std::unique_ptr<Block> block, c10::Storage host) {
    block->start = host.mutable_data();
    block->host = std::move(host);
    Block* const owned = block.release();
    return {owned->start, owned, delete_block, device_at(owned->device)};
}

c10::DataPtr host_memory(std::size_t bytes) {
    if (bytes < min_lazy_bytes) return c10::GetCPUAllocator()->allocate(bytes);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    TORCH_CHECK_WITH(OutOfMemoryError, start != MAP_FAILED, "NPU out of memory. The host cannot map ", bytes, " bytes");
    return {start, new Mapping{start, bytes}, delete_mapping, c10::kCPU};
}

c10::Storage storage_of(c10::DataPtr pointer, std::size_t bytes, c10::Allocator* allocator) {
    return {c10::Storage::use_byte_size_t(), bytes, std::move(pointer), allocator, allocator != nullptr};
}

/// Null for memory that is only borrowed: a slice of a storage, or what came through DLPack.
Block* block_of(const c10::Storage& storage) { return storage.data_ptr().cast_context<Block>(delete_block); }

c10::Storage host_storage(const c10::Storage& storage) {
    void* const start = storage.mutable_data();  // which also ends a copy-on-write
    if (const Block* block = block_of(storage)) return block->host;
    return storage_of({start, new c10::Storage(storage), delete_storage, c10::kCPU}, storage.nbytes(), nullptr);
}

at::Tensor tensor_like(const at::Tensor& model, c10::Storage storage, c10::DispatchKey key) {
    c10::DispatchKeySet keys(key);
    if (model._is_zerotensor()) keys = keys.add(c10::DispatchKey::ZeroTensor);
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
    if (model.is_conj()) tensor._set_conj(true);
    if (model.is_neg()) tensor._set_neg(true);
    return tensor;
}

class DeviceAllocator final : public c10::DeviceAllocator {
public:
    c10::DataPtr allocate(std::size_t bytes) override {
        std::unique_ptr<Block> block = block_that_fits(driver->current_device(), bytes);
        return pointer_into(std::move(block), storage_of(host_memory(bytes), bytes, c10::GetCPUAllocator()));
    }
    void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }

    /// Nothing is cached, so what is reserved is what is allocated.
    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
        const MemoryCounts counts = driver->memory(index_of(device_at(device)));
        c10::CachingDeviceAllocator::DeviceStats stats;
        for (auto* bytes : {&stats.allocated_bytes, &stats.reserved_bytes, &stats.active_bytes}) {
            bytes->front().current = counts.in_use;
            bytes->front().peak = counts.peak;
        }
        stats.allocation.front().current = stats.active.front().current = counts.blocks;
        return stats;
    }
    std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) override {
        const MemoryCounts counts = driver->memory(index_of(device_at(device)));
        return {std::max<std::int64_t>(counts.capacity - counts.in_use, 0), counts.capacity};
    }
    void resetPeakStats(c10::DeviceIndex device) override { driver->reset_peak(index_of(device_at(device))); }
    void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}
    bool initialized() override { return true; }
    void emptyCache(c10::MempoolId_t /*pool*/) override {}
    void recordStream(const c10::DataPtr& /*pointer*/, c10::Stream /*stream*/) override {}
};

class PinnedAllocator final : public at::HostAllocator {
public:
    c10::DataPtr allocate(std::size_t bytes) override {
        if (bytes == 0) return {nullptr, c10::kCPU};
        void* const start = driver->allocate_pinned(bytes);
        return {start, start, [](void* pinned) { driver->free_pinned(pinned); }, c10::kCPU};
    }
    void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }
    bool record_event(void* /*pointer*/, void* /*context*/, c10::Stream /*stream*/) override { return true; }
    void empty_cache() override {}
    at::HostStats get_stats() override { return {}; }
    void reset_accumulated_stats() override {}
    void reset_peak_stats() override {}
};

}  // namespace

// Never destroyed, since tensors may outlive this library's statics.
c10::Allocator* device_allocator() {
    static auto* const allocator = new DeviceAllocator;
    return allocator;
}

c10::Allocator* pinned_allocator() { return at::getHostAllocator(device_type); }

void register_allocators() {
    c10::SetAllocator(device_type, device_allocator());
    at::setHostAllocator(device_type, new PinnedAllocator);
}

at::Tensor host_view(const at::Tensor& tensor) {
    c10::Storage host = host_storage(tensor.storage());
    if (tensor.numel() > 0) {
        std::int64_t last = tensor.storage_offset();
        for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) last += (tensor.size(axis) - 1) * tensor.stride(axis);
        TORCH_CHECK(last < static_cast<std::int64_t>(host.nbytes() / tensor.itemsize()), "a tensor of shape ",
                    tensor.sizes(), " reaches past its storage of ", host.nbytes(),
                    " bytes, which was freed or shrunk");
    }
    return tensor_like(tensor, std::move(host), c10::DispatchKey::CPU);
}

c10::Storage device_storage(const c10::Storage& host, int device) {
    if (!host.resizable()) {  // as the simulator's outputs are not
        host.unsafeGetStorageImpl()->set_allocator(c10::GetCPUAllocator());
        host.unsafeGetStorageImpl()->set_resizable(true);
    }
    return storage_of(pointer_into(block_that_fits(device, host.nbytes()), host), host.nbytes(), device_allocator());
}

at::Tensor device_tensor(const at::Tensor& host, c10::Storage storage) {
    return tensor_like(host, std::move(storage), c10::DispatchKey::PrivateUse1);
}

void follow_view(const at::Tensor& tensor, const at::Tensor& view) {
    const c10::Storage& storage = tensor.storage();
    const c10::Storage& host = view.storage();
    if (host.data() != storage.data() || host.nbytes() != storage.nbytes()) {
        // The old memory may be gone already, so the new is taken even if it does not fit.
        storage.set_data_ptr_noswap(pointer_into(std::make_unique<Block>(tensor.get_device(), host.nbytes()), host));
        storage.set_nbytes(host.nbytes());
    }
    if (view.sizes() != tensor.sizes() || view.strides() != tensor.strides() ||
        view.storage_offset() != tensor.storage_offset())
        tensor.unsafeGetTensorImpl()->set_sizes_and_strides(view.sizes(), view.strides(), view.storage_offset());
    if (view.is_conj() != tensor.is_conj()) tensor._set_conj(view.is_conj());
}

bool zero_lazily(const at::Tensor& tensor) {
    const Block* block = block_of(tensor.storage());
    if (block == nullptr || block->host.data_ptr().get_deleter() != delete_mapping) return false;
    if (!tensor.is_non_overlapping_and_dense() || tensor.nbytes() < min_lazy_bytes / 16) return false;
    auto* const start = static_cast<char*>(tensor.mutable_data_ptr());
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t before = -reinterpret_cast<std::uintptr_t>(start) % page;
    const std::size_t whole = (tensor.nbytes() - before) / page * page;
    std::memset(start, 0, before);
    std::memset(start + before + whole, 0, tensor.nbytes() - before - whole);
    return madvise(start + before, whole, MADV_DONTNEED) == 0;
}

}  // namespace cubesim::npu
