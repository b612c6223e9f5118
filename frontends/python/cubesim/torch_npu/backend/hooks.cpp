// How torch reaches devices, streams and events.
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>
#include <cstring>

#include "backend.hpp"

namespace cubesim::npu {
namespace {

StreamName name_of(const c10::Stream& stream) {
    TORCH_CHECK(stream.device_type() == device_type, "expected a stream of an npu, but got ", stream);
    return {index_of(stream.device()), static_cast<int>(stream.id())};
}

c10::Stream stream_named(StreamName name) {
    return c10::Stream(c10::Stream::UNSAFE, device_at(name.device), name.number);
}

/// What newer versions of torch have added to the interface is not marked as overriding.
class Guard final : public c10::impl::DeviceGuardImplInterface {
public:
    c10::DeviceType type() const override { return device_type; }
    c10::DeviceIndex deviceCount() const noexcept override { return driver->device_count(); }
    c10::Device getDevice() const override { return device_at(driver->current_device()); }
    void setDevice(c10::Device device) const override { driver->set_device(index_of(device)); }
    void uncheckedSetDevice(c10::Device device) const noexcept override {
        if (device.index() == driver->current_device() || device.index() >= driver->device_count()) return;
        setDevice(device);
    }
    c10::Device exchangeDevice(c10::Device device) const override {
        const c10::Device before = getDevice();
        setDevice(device);
        return before;
    }

    c10::Stream getStream(c10::Device device) const override {
        return stream_named(driver->current_stream(index_of(device)));
    }
    c10::Stream getDefaultStream(c10::Device device) const override { return stream_named({index_of(device), 0}); }
    c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
        return stream_named(driver->stream_from_pool(index_of(device)));
    }
    c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_high_priority*/) const override {
        return getNewStream(device, 0);
    }
    c10::Stream exchangeStream(c10::Stream stream) const override {
        const c10::Stream before = getStream(stream.device());
        driver->set_stream(name_of(stream));
        return before;
    }
    /// Work is done at once, so to ask whether it has ended is to wait for it.
    bool queryStream(const c10::Stream& stream) const override {
        synchronizeStream(stream);
        return true;
    }
    void synchronizeStream(const c10::Stream& stream) const override {
        driver->wait_for_stream(name_of(stream), "Stream.synchronize");
    }
    void synchronizeDevice(c10::DeviceIndex device) const override {
        driver->wait_for_device(index_of(device_at(device)));
    }
    // NOLINTBEGIN(modernize-use-override): torch 2.10 has neither
    bool isStreamCapturing(const c10::Stream& /*stream*/) const { return driver->is_capturing(); }
    void waitStream(const c10::Stream& waiting, const c10::Stream& awaited) const {
        driver->stream_waits_for_stream(name_of(waiting), name_of(awaited));
    }
    // NOLINTEND(modernize-use-override)

    void record(void** event, const c10::Stream& stream, c10::DeviceIndex device, c10::EventFlag flag) const override {
        TORCH_CHECK(device == -1 || device == stream.device_index(), "the event belongs to npu:", int{device},
                    ", and cannot be recorded on a stream of ", stream.device());
        constexpr int timing = 1;  // the same bit in every version, under two names
        if (*event == nullptr) *event = driver->create_event(name_of(stream).device, static_cast<int>(flag) & timing);
        driver->record_event(*event, name_of(stream));
    }
    void block(void* event, const c10::Stream& stream) const override {
        if (event != nullptr) driver->stream_waits_for_event(name_of(stream), event);
    }
    bool queryEvent(void* event) const override {
        synchronizeEvent(event);
        return true;
    }
    void synchronizeEvent(void* event) const override {
        if (event != nullptr) driver->wait_for_event(event);
    }
    double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
        return driver->milliseconds_between(start, end);
    }
    void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
        if (event != nullptr) driver->destroy_event(event);
    }
};

class Hooks final : public at::PrivateUse1HooksInterface {
public:
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return driver->device_count() > 0; }
    bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }

    c10::DeviceIndex deviceCount() const override { return driver->device_count(); }
    c10::DeviceIndex getCurrentDevice() const override { return driver->current_device(); }
    void setCurrentDevice(c10::DeviceIndex device) const override { driver->set_device(device); }
    c10::DeviceIndex exchangeDevice(c10::DeviceIndex device) const override {
        return Guard().exchangeDevice(device_at(device)).index();
    }
    c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex device) const override { return exchangeDevice(device); }
    at::Device getDeviceFromPtr(void* /*address*/) const override { return device_at(driver->current_device()); }

    const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
        return default_generator(index_of(device_at(device)));
    }
    at::Generator getNewGenerator(c10::DeviceIndex device) const override {
        const c10::DeviceGuard exists(device_at(device));
        return new_generator(driver->current_device());
    }

    bool isPinnedPtr(const void* address) const override { return driver->is_pinned(address); }
    c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }

    void resizePrivateUse1Bytes(const c10::Storage& storage, std::size_t bytes) const override {
        TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
        const c10::DeviceGuard guard(storage.device());
        c10::DataPtr resized = device_allocator()->allocate(bytes);
        if (const std::size_t kept = std::min(bytes, storage.nbytes()); kept > 0)
            std::memcpy(resized.get(), storage.data(), kept);
        storage.set_data_ptr_noswap(std::move(resized));
        storage.set_nbytes(bytes);
    }
};

}  // namespace

void register_hooks() {
    c10::impl::registerDeviceGuard(device_type, new Guard);
    at::RegisterPrivateUse1HooksInterface(new Hooks);
}

}  // namespace cubesim::npu
