// The calls that allocate and free memory.
#include "frontends/acl/runtime/runtime.hpp"
#include "frontends/acl/session.hpp"

namespace cubesim::acl {
namespace {

enum class Owner : std::uint8_t { host, device };

aclError allocate_memory(const char* function, void** result, Owner owner, std::size_t size, Bytes padding) {
    return context_call(function, [&](Runtime& state) {
        void*& pointer = required(result, "the address for the pointer", ACL_ERROR_INVALID_PARAM);
        const auto device = owner == Owner::device ? std::optional(state.context().device) : std::nullopt;
        pointer = state.heap.allocate(device, size, padding, session().soc().memory_bytes);
    });
}

aclError free_memory(const char* function, Owner owner, void* pointer, const char* name) {
    if (pointer == nullptr) return runtime_call(function, [&] { throw InputError("{} is null", name); });
    return handle_call(function, [&](Runtime& state) {
        const Allocation* allocation = state.heap.find(pointer, name);
        if (allocation == nullptr || allocation->start != number_of(pointer) ||
            allocation->device.has_value() != (owner == Owner::device)) {
            throw Fault("{} is not the start of a live block from {}", name,
                        owner == Owner::device ? "aclrtMalloc" : "aclrtMallocHost");
        }
        state.free(*allocation, name);
    });
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return allocate_memory(__func__, pointer, Owner::device, size, cubesim::block_bytes);
}
aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return allocate_memory(__func__, pointer, Owner::device, size, 0);
}
aclError aclrtMallocHost(void** pointer, size_t size) {
    return allocate_memory(__func__, pointer, Owner::host, size, 0);
}

aclError aclrtFree(void* pointer) { return free_memory(__func__, Owner::device, pointer, "devPtr"); }
aclError aclrtFreeHost(void* pointer) { return free_memory(__func__, Owner::host, pointer, "hostPtr"); }

aclError aclrtGetMemInfo(aclrtMemAttr /*attr*/, size_t* free, size_t* total) {
    return context_call(__func__, [&](Runtime& state) {
        required(total, "total", ACL_ERROR_INVALID_PARAM) = session().soc().memory_bytes;
        required(free, "free", ACL_ERROR_INVALID_PARAM) = *total - state.heap.bytes_in_use(state.context().device);
    });
}
