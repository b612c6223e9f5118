// A device's random numbers are those of a CPU generator of its own.
#include <ATen/CPUGeneratorImpl.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "backend.hpp"

namespace cubesim::npu {
namespace {

/// As with the device's Philox generator, whose offset vLLM winds back to undo a draw.
constexpr std::uint64_t offset_per_draw = 4;

class DeviceGenerator final : public c10::GeneratorImpl {
public:
    explicit DeviceGenerator(int device)
        : GeneratorImpl(device_at(device), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

    at::Generator draw() {
        const std::scoped_lock lock(mutex_, host_.mutex());
        before_draw_ = host_.clone();
        offset_ += offset_per_draw;
        return host_;
    }

    void set_current_seed(std::uint64_t seed) override {
        host_ = at::detail::createCPUGenerator(seed_ = seed);
        offset_ = 0;
        before_draw_.reset();
    }
    std::uint64_t current_seed() const override { return seed_; }
    std::uint64_t seed() override {
        set_current_seed(c10::detail::getNonDeterministicRandom());
        return seed_;
    }

    /// The last draw is undone exactly. Any other offset starts a sequence of its own.
    void set_offset(std::uint64_t offset) override {
        if (offset == offset_) return;
        const bool undoes = before_draw_ && offset + offset_per_draw == offset_;
        host_ = undoes ? *before_draw_ : at::detail::createCPUGenerator(seed_ + offset * 0x9E3779B97F4A7C15 / 4);
        offset_ = offset;
        before_draw_.reset();
    }
    std::uint64_t get_offset() const override { return offset_; }

    void set_state(const c10::TensorImpl& state) override {
        host_.unsafeGetGeneratorImpl()->set_state(state);
        seed_ = host_.current_seed();
        before_draw_.reset();
    }
    c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
        return host_.unsafeGetGeneratorImpl()->get_state();
    }

private:
    GeneratorImpl* clone_impl() const override {
        auto* copy = new DeviceGenerator(device().index());
        copy->host_ = host_.clone();
        copy->seed_ = seed_;
        copy->offset_ = offset_;
        return copy;
    }

    std::uint64_t seed_ = c10::default_rng_seed_val;
    std::uint64_t offset_ = 0;
    at::Generator host_ = at::detail::createCPUGenerator(seed_);
    std::optional<at::Generator> before_draw_;
};

}  // namespace

at::Generator new_generator(int device) { return at::make_generator<DeviceGenerator>(device); }

const at::Generator& default_generator(int device) {
    static const auto* const generators = [] {
        auto* made = new std::array<at::Generator, max_devices>;
        for (int index = 0; index < max_devices; ++index) ((*made)[index] = new_generator(index)).seed();
        return made;
    }();
    TORCH_CHECK(device >= 0 && device < max_devices, "there is no device npu:", device);
    return (*generators)[device];
}

at::Generator draw_from(const at::Generator& generator) {
    TORCH_CHECK(generator.device().type() == device_type, "Expected a 'npu' device type for generator but found '",
                generator.device().type(), "'");
    return static_cast<DeviceGenerator*>(generator.unsafeGetGeneratorImpl())->draw();
}

}  // namespace cubesim::npu
