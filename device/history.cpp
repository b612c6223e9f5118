#include "device/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string_view>

namespace cubesim::device {
namespace {

/// Reads a few short pieces, spread over the tensor.
std::uint64_t sample_of(const Tensor& tensor) {
    constexpr std::size_t pieces = 8;
    constexpr std::size_t piece_bytes = 32;
    const std::string_view bytes = tensor.chars();
    std::uint64_t sample = 0;
    for (std::size_t piece = 0; piece < pieces; ++piece)
        sample = 31 * sample + std::hash<std::string_view>()(bytes.substr(piece * bytes.size() / pieces, piece_bytes));
    return sample;
}

}  // namespace

/// The vendor compiles each kernel once for each combination of types.
Footprint::Footprint(const Plan& plan) : kernel(fmt::format("{} {}", plan.operator_name, plan.summary().kernel)) {
    const std::vector<Region> regions = plan.program().regions;
    for (const TensorUse& use : plan.uses) {
        kernel += fmt::format(" {}", name_of(use.dtype));
        const auto region = std::ranges::find(regions, use.slot.api_name, &Region::name);
        if (region != regions.end() && region->role == Role::weight) weights.emplace_back(use.slot.name);
    }
}

/// Activations always count as warm: the operator that wrote them may be one that takes no time here.
Warmth History::add_launch(const Plan& plan, const Footprint& footprint, const Tensors& tensors) {
    Bytes warm_less_cold = 0;
    for (const std::string& name : footprint.weights) {
        const Tensor& weight = tensors[name];
        const Bytes bytes = weight.total_bytes();
        if (bytes > 0) warm_less_cold += renew({weight.bytes.data(), bytes, sample_of(weight)}) ? bytes : -bytes;
    }
    for (const TensorUse& use : plan.uses) {
        const Tensor& tensor = tensors[use.slot];
        if (tensor && std::ranges::count(footprint.weights, use.slot.name) == 0)
            renew({tensor.bytes.data(), use.used_bytes(), 0});
    }
    while (bytes_ > plan.soc.l2_bytes || places_.size() > max_tensors) drop(places_.find(by_age_.front().start));

    // Any other kernel is taken to displace the code.
    const bool has_code = last_kernel_ == footprint.kernel && plan.keeps_code_warm();
    last_kernel_ = footprint.kernel;
    return {warm_less_cold > 0, has_code};
}

void History::forget(std::span<const std::byte> memory) {
    const auto end = places_.lower_bound(memory.data() + memory.size());
    for (auto place = places_.lower_bound(memory.data()); place != end;) place = drop(place);
}

/// Makes it the most recently used. Returns whether it was there.
bool History::renew(const Resident& tensor) {
    const auto [place, is_new] = places_.try_emplace(tensor.start);
    if (is_new) place->second = by_age_.insert(by_age_.end(), {tensor.start, 0, 0});
    by_age_.splice(by_age_.end(), by_age_, place->second);
    Resident& resident = *place->second;
    const bool was_there = resident.bytes == tensor.bytes && resident.sample == tensor.sample;
    bytes_ += tensor.bytes - resident.bytes;
    resident = tensor;
    return was_there;
}

History::Places::iterator History::drop(Places::iterator place) {
    bytes_ -= place->second->bytes;
    by_age_.erase(place->second);
    return places_.erase(place);
}

}  // namespace cubesim::device
