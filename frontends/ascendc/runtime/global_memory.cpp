#include "frontends/ascendc/runtime/global_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "frontends/ascendc/runtime/messages.hpp"

namespace cubesim::ascendc {
namespace {

using device::Pointer;
using device::Range;
using device::Ranges;

constexpr std::size_t max_regions = 1024;

/// Further into an allocation, unwritten bytes keep whatever they hold, so that unused memory stays free of cost.
constexpr Bytes max_poisoned_bytes = 256 * mib;

struct LastingNames {
    std::mutex turn;
    std::set<std::string, std::less<>> names;
};

/// Many cores read the same rows, and rows join up, so sorting first spares the set most of its work.
Ranges ranges_of(std::vector<Access> accesses, Pointer start) {
    const auto key = [](const Access& each) {
        return std::tuple(each.start.offset, each.bytes, each.rows, each.pitch);
    };
    std::ranges::sort(accesses, {}, key);
    accesses.erase(std::ranges::unique(accesses, {}, key).begin(), accesses.end());
    std::vector<std::pair<Bytes, Bytes>> runs;
    for (std::size_t index = 0; index < accesses.size();) {
        Access tiles = accesses[index];
        const auto adjoins = [&](const Access& next) {
            return next.start.offset == tiles.start.offset + tiles.bytes && next.rows == tiles.rows &&
                   next.pitch == tiles.pitch;
        };
        for (++index; index < accesses.size() && adjoins(accesses[index]); ++index)
            tiles.bytes += accesses[index].bytes;
        tiles.for_each_run([&](Bytes first, Bytes end) { runs.emplace_back(first, end); });
    }
    std::ranges::sort(runs);
    Ranges ranges;
    for (std::size_t index = 0; index < runs.size();) {
        auto [first, end] = runs[index];
        for (++index; index < runs.size() && runs[index].first <= end; ++index) end = std::max(end, runs[index].second);
        ranges.add(ranges.end(), Range(start + first, start + end));
    }
    return ranges;
}

}  // namespace

std::string_view lasting(std::string_view name) {
    auto& known = device::immortal<LastingNames>();
    const std::scoped_lock turn(known.turn);
    return *known.names.emplace(name).first;
}

GlobalMemory::GlobalMemory(device::DeviceId device, std::vector<NamedPointer> arguments, std::vector<Region>& regions,
                           ChipState& chip, CatchUp catch_up)
    : device_(device),
      arguments_(std::move(arguments)),
      regions_(regions),
      chip_(chip),
      catch_up_(std::move(catch_up)) {
    regions_.resize(std::min(device::runtime().heap.allocations_on(device).size(), max_regions));
    chip_.regions.resize(regions_.size());
}

/// That of the first argument that points into it, made fit for a program's text.
std::string GlobalMemory::name_for(const device::Allocation& allocation) const {
    const auto argument = std::ranges::find_if(arguments_, [&](const NamedPointer& each) {
        return boost::icl::contains(allocation.range(), device::number_of(each.pointer));
    });
    std::string name = argument != arguments_.end() ? argument->name : "";
    if (name.empty()) name = fmt::format("memory{}", touched_.size());
    const auto is_name = [&](std::string_view other) { return lower_case(other) == lower_case(name); };
    while (std::ranges::any_of(space_names, is_name) || std::ranges::count(touched_, name, &Touched::name) > 0)
        name += '_';
    return name;
}

std::size_t GlobalMemory::add_region(device::Allocation& allocation) {
    if (touched_.size() == regions_.size())
        throw NotModelled("a launch that touches more than {} allocations", max_regions);
    const Range range = allocation.range();
    const std::string name = name_for(allocation);
    regions_[touched_.size()] = {.name = name, .shape = {1, 1, device::bytes_in(range)}};
    chip_.regions[touched_.size()] = allocation.device_bytes.data();
    touched_.push_back({&allocation, range, lasting(name)});
    return touched_.size() - 1;
}

std::size_t GlobalMemory::region_of(Pointer address) {
    for (std::size_t region = 0; region < touched_.size(); ++region) {
        if (boost::icl::contains(touched_[region].range, address)) return region;
    }
    device::Allocation* allocation = device::runtime().heap.find(device::pointer_to(address), "an operand");
    if (address == 0) throw ProgramError("a GlobalTensor has no memory: call SetGlobalBuffer, and not with null");
    if (allocation == nullptr || !allocation->device)
        throw ProgramError("an operand is not in device memory: allocate it with aclrtMalloc and copy the data there");
    if (allocation->device != device_)
        throw ProgramError("an operand is memory of device {}, but the stream is on device {}", *allocation->device,
                           device_);
    return add_region(*allocation);
}

Address GlobalMemory::locate(Pointer address, Pointer base, DType dtype, Count line) {
    std::size_t region = region_of(base);
    if (!boost::icl::contains(touched_[region].range, address)) {
        const std::string fault = fmt::format("an operand lies at byte {} of {}, which has {}",
                                              static_cast<Bytes>(address - touched_[region].range.lower()),
                                              touched_[region].name, touched_[region].allocation->requested);
        const auto holds_it = [&](const auto* other) { return boost::icl::contains(other->range(), address); };
        if (std::ranges::none_of(device::runtime().heap.allocations_on(device_), holds_it))
            throw ProgramError("{}", fault);
        region = region_of(address);
        complain_at(line, fmt::format("{}, and so in {}", fault, touched_[region].name));
    }
    std::optional<DType>& known = regions_[region].dtype;
    touched_[region].has_one_type &= known.value_or(dtype) == dtype;
    known = dtype;
    return in_gm(region, static_cast<Bytes>(address - touched_[region].range.lower()));
}

/// Memory that a launch writes first is spared the junk. What it then reads of the rest, the check follows.
void GlobalMemory::begin_use(Touched& touched, Use use) {
    if (std::exchange(touched.is_in_use, true) || use == Use::write) return;
    const Range start = device::range_at(touched.range.lower(), max_poisoned_bytes);
    device::runtime().contents.prepare_read(*touched.allocation, Ranges(touched.range & start));
}

void GlobalMemory::allow_writes(std::size_t region) {
    if (!regions_[region].is_input()) return;
    catch_up_.on_loads();
    regions_[region].role = Role::allocation;
}

void GlobalMemory::prepare(const Access& access, Count line) {
    Touched& touched = touched_[access.start.region];
    begin_use(touched, access.use);
    if (access.use != Use::read) allow_writes(access.start.region);
    if (access.end() <= touched.reached) return;
    touched.reached = access.end();
    device::Allocation& allocation = *touched.allocation;
    if (touched.reached <= allocation.guaranteed) return;
    const bool is_past_page = touched.reached > device::bytes_in(touched.range);
    allocation.require_room(
        allocation.start, touched.reached,
        is_past_page ? std::string(touched.name) : fmt::format("{}: {}", place_of(line), touched.name));
}

void GlobalMemory::read(void* to, Pointer from, Bytes bytes, Count line) {
    if (from == 0) throw error_at(line, "the pointer to the tiling is null");
    const std::size_t region = region_of(from);
    Touched& touched = touched_[region];
    touched.allocation->require_room(from, bytes, touched.name);
    begin_use(touched, Use::read);
    if (!regions_[region].is_input()) catch_up_.on_values();
    touched.read.add(device::range_at(from, bytes));
    std::memcpy(to, chip_.regions[region] + (from - touched.range.lower()), bytes);
}

bool GlobalMemory::expose(Pointer address) {
    const device::Allocation* allocation = device::runtime().heap.find(device::pointer_to(address), "a pointer");
    if (allocation == nullptr || !allocation->device) return false;
    const std::size_t region = region_of(address);
    Touched& touched = touched_[region];
    if (std::exchange(touched.is_exposed, true)) return false;
    begin_use(touched, Use::read);
    catch_up_.on_values();
    allow_writes(region);
    std::byte* own_address = device::pointer_to(allocation->start);
    const Bytes bytes = device::bytes_in(touched.range);
    if (mprotect(own_address, bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    std::memcpy(own_address, std::exchange(chip_.regions[region], own_address), bytes);
    return true;
}

/// What has changed without an instruction was written through a pointer.
void GlobalMemory::hide(Touched& touched) {
    const Pointer start = touched.range.lower();
    const std::span<std::byte> now(device::pointer_to(start), device::bytes_in(touched.range));
    std::byte* kept = touched.allocation->device_bytes.data();
    for (const Range& range : Ranges(touched.range) - touched.written) {
        const std::size_t end = range.upper() - start;
        std::size_t first = range.lower() - start;
        if (std::memcmp(&now[first], kept + first, end - first) == 0) continue;
        while (first < end) {
            std::size_t last = first;
            while (last < end && now[last] != kept[last]) ++last;
            touched.written_by_pointer.add(Range(start + first, start + last));
            first = last + 1;
        }
    }
    std::ranges::copy(now, kept);
    madvise(now.data(), now.size(), MADV_DONTNEED);
    mprotect(now.data(), now.size(), PROT_NONE);
}

void GlobalMemory::collect_ranges(const Recording& recording) {
    std::vector<std::vector<Access>> reads(touched_.size());
    std::vector<std::vector<Access>> writes(touched_.size());
    recording.for_each_global_access([&](const Access& access) {
        if (access.use != Use::write) reads[access.start.region].push_back(access);
        if (access.use != Use::read) writes[access.start.region].push_back(access);
    });
    for (std::size_t region = 0; Touched & touched : touched_) {
        touched.read += ranges_of(std::move(reads[region]), touched.range.lower());
        touched.written = ranges_of(std::move(writes[region++]), touched.range.lower());
    }
}

void GlobalMemory::settle(const Recording& recording) {
    regions_.resize(touched_.size());
    collect_ranges(recording);
    const std::set<std::size_t> left_operands = recording.left_operands();
    for (std::size_t index = 0; Touched & touched : touched_) {
        if (touched.is_exposed) hide(touched);
        // As for an aclnn call, a product's left operand stands for what the operator before has just written.
        const bool in_l2 = touched.allocation->is_from_launch || left_operands.contains(index);
        Region& region = regions_[index++];
        const Bytes bytes = touched.reached == 0 ? 0 : std::max(touched.reached, touched.allocation->requested);
        region.shape.row_bytes = bytes;
        const DType dtype = region.dtype.value_or(DType::int8);
        const bool is_typed = touched.has_one_type && !row_of(dtype).only_in_kernels && dtype != DType::int4 &&
                              bytes % size_of(dtype) == 0;
        region.dtype = is_typed ? dtype : DType::int8;
        region.dimensions = {elements_in(bytes, *region.dtype)};

        const Ranges junk = device::runtime().contents.unwritten_in(touched.range) & touched.read;
        region.role = !touched.written.empty() || !junk.empty() ? Role::allocation
                      : in_l2                                   ? Role::activation
                                                                : Role::weight;
        region.in_l2 = in_l2 && region.role == Role::allocation;
    }
}

std::vector<device::MemoryUse> GlobalMemory::uses() const {
    std::vector<device::MemoryUse> uses;
    for (const Touched& touched : touched_) {
        uses.push_back({touched.name, touched.read});
        uses.push_back({touched.name, touched.written + touched.written_by_pointer, true});
    }
    return uses;
}

std::vector<PoisonRun> GlobalMemory::poison() const {
    std::vector<PoisonRun> runs;
    for (std::size_t region = 0; region < touched_.size(); ++region) {
        if (regions_[region].is_input()) continue;
        const Pointer start = touched_[region].range.lower();
        const Ranges unwritten =
            device::runtime().contents.unwritten_in(device::range_at(start, regions_[region].bytes()));
        for (const Range& range : unwritten - touched_[region].written_by_pointer)
            runs.push_back(
                {region, static_cast<Bytes>(range.lower() - start), static_cast<Bytes>(range.upper() - start)});
    }
    return runs;
}

std::vector<Region> GlobalMemory::declarations(const std::vector<PoisonRun>& poison) const {
    std::vector<Region> regions = regions_;
    for (std::size_t index = 0; index < regions.size(); ++index) {
        Region& region = regions[index];
        const Touched& touched = touched_[index];
        const Ranges unwritten = device::runtime().contents.unwritten_in(touched.range) - touched.written_by_pointer;
        if (touched.written.empty() || region.in_l2 || !(touched.read - unwritten).empty()) continue;
        const bool is_whole =
            boost::icl::contains(touched.written, device::range_at(touched.range.lower(), region.bytes()));
        if (is_whole && std::ranges::count(poison, index, &PoisonRun::region) == 0) {
            region.role = Role::output;
        } else if (!touched.read.empty()) {
            region.role = Role::workspace;
        }
    }
    return regions;
}

void GlobalMemory::publish(const std::vector<PoisonRun>& poison) {
    device::Contents& contents = device::runtime().contents;
    for (const Touched& touched : touched_) {
        const Ranges written = touched.written + touched.written_by_pointer;
        contents.set(written, device::Content::plain);
        touched.allocation->is_from_launch |= !written.empty();
    }
    std::set<std::pair<std::size_t, Count>> noted;
    for (const PoisonRun& run : poison) {
        const Touched& touched = touched_[run.region];
        const Ranges stored =
            touched.written & device::range_at(touched.range.lower() + run.first, run.end - run.first);
        contents.set(stored, device::Content::unwritten);
        if (stored.empty() || !noted.emplace(run.region, run.line).second) continue;
        note_at(run.line,
                fmt::format("{}+{} now holds junk, from bytes that were read before anything had written them",
                            touched.name, boost::icl::first(stored) - touched.range.lower()));
    }
}

std::span<std::byte> GlobalMemory::bytes_of(std::size_t region) const {
    return touched_[region].allocation->device_bytes.span().first(regions_[region].bytes());
}

}  // namespace cubesim::ascendc
