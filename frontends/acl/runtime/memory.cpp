// The calls that allocate, free, copy and fill memory.
#include "device/memory/memory.hpp"

#include "frontends/acl/boundary.hpp"

using namespace cubesim::acl;
using cubesim::InputError;

namespace {

aclError new_block(const char* function, void** result, Side side, size_t size, cubesim::Bytes padding = 0) {
    return context_call(function, [&] {
        void*& pointer = required(result, "the address for the pointer");
        pointer = allocate_memory(side, size, padding);
    });
}

size_t within(size_t count, size_t limit) {
    if (count > limit) throw InputError("count is {}, more than the {} bytes of the destination", count, limit);
    return count;
}

/// Beyond this check the kind is not read: the runtime corrects it by where the pointers lie.
void copy_of_kind(void* dst, size_t limit, const void* src, size_t count, int kind, cubesim::device::Stream* stream) {
    if (count > 0 && (kind < ACL_MEMCPY_HOST_TO_HOST || kind > ACL_MEMCPY_INTER_DEVICE_TO_DEVICE))
        throw DeviceError(status::bad_argument,
                          "kind is {}: pass an aclrtMemcpyKind, such as ACL_MEMCPY_HOST_TO_DEVICE", kind);
    copy_memory(dst, src, within(count, limit), stream);
}

}  // namespace

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return new_block(__func__, pointer, Side::device, size, cubesim::data_block_bytes);
}
aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return new_block(__func__, pointer, Side::device, size);
}
aclError aclrtMallocHost(void** pointer, size_t size) { return new_block(__func__, pointer, Side::host, size); }
aclError aclrtFree(void* pointer) {
    return handle_call(__func__, [&] { free_memory(Side::device, pointer, "devPtr"); });
}
aclError aclrtFreeHost(void* pointer) {
    return handle_call(__func__, [&] { free_memory(Side::host, pointer, "hostPtr"); });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*attr*/, size_t* free, size_t* total) {
    return context_call(__func__, [&] {
        required(total, "total") = session().soc().memory_bytes;
        required(free, "free") = *total - runtime().heap.bytes_in_use(runtime().context().device);
    });
}

aclError aclrtGetHardwareSyncAddr(void** address) {
    return context_call(__func__, [&] { required(address, "addr") = pointer_to(hardware_sync_address); });
}

aclError aclrtMemcpy(void* dst, size_t limit, const void* src, size_t count, aclrtMemcpyKind kind) {
    return context_call(__func__, [&] { copy_of_kind(dst, limit, src, count, kind, nullptr); });
}
aclError aclrtMemcpyAsync(void* dst, size_t limit, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream) {
    return context_call(__func__, [&] { copy_of_kind(dst, limit, src, count, kind, &runtime().stream(stream)); });
}
aclError aclrtMemset(void* dst, size_t limit, int32_t value, size_t count) {
    return context_call(__func__, [&] { fill_memory(dst, value, within(count, limit), nullptr); });
}
aclError aclrtMemsetAsync(void* dst, size_t limit, int32_t value, size_t count, aclrtStream stream) {
    return context_call(__func__, [&] { fill_memory(dst, value, within(count, limit), &runtime().stream(stream)); });
}
