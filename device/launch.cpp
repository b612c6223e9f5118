#include "device/launch.hpp"

#include <array>
#include <list>
#include <utility>

#include "base/host/byte_buffer.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim::device {
namespace {

constexpr double farthest_element = 1e15;

std::optional<TensorDescription> strided_view(const TensorDescription& tensor, const TensorUse& use) {
    if (use.ignores_strides || use.format == Format::nz) return std::nullopt;
    TensorDescription view = tensor;
    for (std::size_t place = 0; place < use.axes.size(); ++place) {
        view.shape[place] = tensor.shape[use.axes[place]];
        view.strides[place] = tensor.strides[use.axes[place]];
    }
    return view.is_contiguous() ? std::nullopt : std::optional(view);
}

/// From the view's first element to the end of its last.
Bytes extent_of(const TensorDescription& view, std::string_view name) {
    double last = 0;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
        const double reach = static_cast<double>(view.shape[axis] - 1) * view.strides[axis];
        last += reach;
        if (reach < 0 || last > farthest_element)
            throw InputError("{} has strides {}, which must be 0 or more and stay within its memory", name,
                             shape_text(view.strides));
    }
    return static_cast<Bytes>(last + 1) * view.element_bytes();
}

/// `bytes` bytes of live memory on `device`.
Allocation& device_allocation(const void* pointer, Bytes bytes, DeviceId device, std::string_view name) {
    Allocation* allocation = runtime().heap.find(pointer, name);
    if (allocation == nullptr || !allocation->device)
        throw InputError("{} is not device memory: allocate it with aclrtMalloc and copy the data there", name);
    if (allocation->device != device) {
        throw InputError(
            "{} is memory of device {}, but the stream is on device {}: allocate it there and copy the data", name,
            *allocation->device, device);
    }
    allocation->require_room(number_of(pointer), bytes, name);
    return *allocation;
}

/// int4 values have no addresses of their own, so their view is taken as one of bytes.
DeviceTensor addressable(DeviceTensor tensor, const TensorUse& use) {
    if (!tensor.view.is_int4()) return tensor;
    if (tensor.offset % 2 != 0)
        throw InputError("{} is int4 with an offset of {}, which lies inside a byte", use.slot.api_name, tensor.offset);
    tensor.offset /= 2;
    tensor.view = use.format == Format::nz ? TensorDescription{{use.bytes()}, DType::int8}
                                           : as_packed_bytes(tensor.view, use.slot.api_name);
    return tensor;
}

/// Where one use of an argument lies in device memory.
class PlacedTensor {
public:
    PlacedTensor(const DeviceTensor& given, const TensorUse& use, DeviceId device)
        : argument(addressable(given, use)), use(use), strided_(strided_view(argument.view, use)) {
        const std::string_view name = use.slot.api_name;
        const auto& [view, offset, data, was_converted, members] = argument;
        if (data == nullptr)
            throw DeviceError(static_cast<int>(Status::null_pointer),
                              "{} has no memory: give it some with aclSetRawTensorAddr", name);
        if (offset < 0 || offset > farthest_element) throw InputError("{} has an offset of {}", name, offset);

        const Bytes before = offset * view.element_bytes();
        allocation =
            &device_allocation(data, before + (strided_ ? extent_of(*strided_, name) : use.bytes()), device, name);
        const Pointer start = number_of(data) + before;
        first_ = allocation->bytes_at(start);
        if (strided_ && use.used_rows) strided_->shape.front() = *use.used_rows;
        if (use.used_bytes() == 0) return;
        if (strided_) {
            const ViewPieces pieces = ViewPieces::of(start, strided_->shape, strided_->strides, view.element_bytes());
            scattered = ScatteredBytes::of(pieces);
            if (!scattered) ranges = pieces.listed();
        } else {
            ranges = Ranges(range_at(start, use.used_bytes()));
        }
        const Bytes distinct = scattered ? scattered->size() : static_cast<Bytes>(boost::icl::length(ranges));
        if (use.slot.is_output() && distinct < use.used_bytes()) {
            throw InputError("{} has strides {}, which put several elements in one place: give each its own", name,
                             shape_text(view.strides));
        }
    }

    /// The elements in the order that the plan wants: in place if they lie so, and otherwise in a copy.
    Tensor dense() {
        if (!strided_)
            return {use.shape, use.dtype, {first_, static_cast<std::size_t>(use.bytes())}, nullptr, use.format};
        copy_ = ByteBuffer(std::max(use.bytes(), strided_->elements() * strided_->element_bytes()));
        if (!use.slot.is_output())
            gather_strided(copy_.data(), first_, strided_->shape, strided_->strides, strided_->element_bytes());
        return {use.shape, use.dtype, copy_.span()};
    }

    /// The API gives the kernel a copy of a strided input, which leaves the caller's as it was.
    bool is_written() const { return use.slot.is_output() || (use.is_overwritten && !strided_); }

    void add_to(MemoryUse& memory) const {
        memory.ranges += ranges;
        if (scattered) memory.scattered.push_back(*scattered);
        memory.writes = is_written();
    }

    /// Puts poison into the bytes that were never written, and returns how many they are.
    Bytes prepare_read() const {
        const Contents& contents = runtime().contents;
        if (!scattered) return contents.prepare_read(*allocation, ranges);
        Bytes unwritten = 0;
        for (const Range& gap : contents.unwritten_in(scattered->hull())) {
            for (auto piece = scattered->piece_from(gap.lower()); piece && piece->lower() < gap.upper();
                 piece = scattered->piece_from(piece->upper()))
                unwritten += contents.prepare_read(*allocation, Ranges(*piece & gap));
        }
        return unwritten;
    }

    /// Puts an output in its place, if it is a copy, and notes that it was written. So do the gaps between scattered
    /// bytes count from now on, and those that were not get their poison first.
    void write_back() const {
        Contents& contents = runtime().contents;
        const Ranges written = scattered ? Ranges(scattered->hull()) : ranges;
        if (scattered) contents.prepare_read(*allocation, written);
        contents.set(written, use.format == Format::nz ? Content::nz : Content::plain);
        allocation->is_from_launch = true;
        if (strided_)
            scatter_strided(first_, copy_.data(), strided_->shape, strided_->strides, strided_->element_bytes());
    }

    /// The host may give the copy's address to the next one.
    void forget_copy(History& history) const {
        if (strided_) history.forget(copy_.span());
    }

    const DeviceTensor argument;
    const TensorUse use;
    Allocation* allocation = nullptr;
    Ranges ranges;
    std::optional<ScatteredBytes> scattered;  ///< in place of `ranges`

private:
    std::byte* first_ = nullptr;
    std::optional<TensorDescription> strided_;  ///< the view in the plan's order of axes, unless that is dense
    ByteBuffer copy_;
};

/// What a use of a stack asks of each tensor of a list that stands for it.
TensorUse member_use(TensorUse use) {
    use.shape.erase(use.shape.begin());
    if (!use.axes.empty()) use.axes.erase(use.axes.begin());
    for (Count& axis : use.axes) --axis;
    return use;
}

MemoryUse workspace_use(void* workspace, std::uint64_t size, Bytes asked, DeviceId device) {
    if (asked == 0) return {"workspace"};
    if (std::cmp_less(size, asked))
        throw InputError("workspaceSize is {}, but the first phase asked for {}: allocate and pass that many", size,
                         asked);
    const Allocation& allocation = device_allocation(workspace, 0, device, "workspace");
    const auto before = static_cast<Bytes>(number_of(workspace) - allocation.start);
    if (before + asked > allocation.guaranteed) {
        throw InputError("workspace has {} bytes, but the first phase asked for {}: allocate that many",
                         allocation.requested - before, asked);
    }
    return {"workspace", Ranges(range_at(number_of(workspace), asked)), true};
}

/// The cores run in no fixed order, so nothing that a launch writes may be anything else of its own.
void require_apart(const std::vector<MemoryUse>& uses) {
    for (const MemoryUse& written : uses) {
        for (const MemoryUse& other : uses) {
            if (written.writes && written.name != other.name && written.meets(other)) {
                throw InputError("{} overlaps {}, which leaves the result undefined: give it memory of its own",
                                 written.name, other.name);
            }
        }
    }
}

void check_nz_origin(const PlacedTensor& input) {
    const Contents& contents = runtime().contents;
    const std::string_view name = input.use.slot.api_name;
    const bool was_converted_here = input.argument.is_conversion_target;
    if (contents.any(input.ranges, Content::plain_over_nz)) {
        const std::string message = fmt::format(
            "{} was converted to NZ and then copied over, and the new bytes are read as NZ: if they are plain, convert "
            "them with aclnnTransMatmulWeight and a new descriptor",
            name);
        // Under a descriptor of the program's own, they may well be blocked already.
        if (was_converted_here) return runtime().session->complain(message);
        runtime().session->warn(message);
    } else if (was_converted_here && contents.any(input.ranges, Content::plain)) {
        runtime().session->complain(fmt::format(
            "{} was never converted to NZ: the second phase of the conversion has to run on this memory first", name));
    }
}

/// A device reads whatever is there, and so do we.
void check_origin(const PlacedTensor& input) {
    if (input.use.format == Format::nz) check_nz_origin(input);
    if (const Bytes unwritten = input.prepare_read(); unwritten > 0) {
        runtime().session->complain(
            fmt::format("{} of the bytes of {} were never written, and hold junk: copy its data to the device first",
                        unwritten, input.use.slot.api_name));
    }
}

/// The first phase cannot see device memory, so a call whose work is written there is planned again with it.
std::shared_ptr<PlannedCall> plan_to_launch(const PreparedCall& prepared, const ByName<DeviceTensor>& tensors,
                                            const Stream& stream) {
    const std::vector<TensorUse>& uses = prepared.plan().uses;
    const auto use = std::ranges::find_if(uses, &TensorUse::steers_program);
    if (use == uses.end()) return prepared.planned;
    PlacedTensor placed(tensors[use->slot.api_name], *use, stream.device);
    std::array memory{MemoryUse{use->slot.api_name}};
    placed.add_to(memory.front());
    runtime().order.require_no_race(stream.id, memory);
    check_origin(placed);
    Call call = prepared.call;
    call.attributes.set(use->slot.name, placed.dense().integers());
    return runtime().session->plan(*prepared.op, call);
}

}  // namespace

void launch(const PreparedCall& prepared, const ByName<DeviceTensor>& tensors, void* workspace,
            std::uint64_t workspace_size, Stream& stream) {
    Runtime& state = runtime();
    const std::shared_ptr<PlannedCall> planned = plan_to_launch(prepared, tensors, stream);
    const Plan& plan = *planned->plan;

    std::vector<MemoryUse> uses{workspace_use(workspace, workspace_size, plan.workspace_bytes, stream.device)};
    std::list<PlacedTensor> placed;
    for (const TensorUse& use : plan.uses) {
        if (use.bytes() == 0) continue;
        const DeviceTensor& argument = tensors[use.slot.api_name];
        MemoryUse& memory = uses.emplace_back(MemoryUse{use.slot.api_name});
        if (argument.members.empty()) placed.emplace_back(argument, use, stream.device).add_to(memory);
        for (const DeviceTensor& member : argument.members)
            placed.emplace_back(member, member_use(use), stream.device).add_to(memory);
    }
    require_apart(uses);
    state.order.require_no_race(stream.id, uses);

    Tensors dense;
    std::vector<Tensor> members;
    for (PlacedTensor& tensor : placed) {
        if (!tensor.use.slot.is_output()) check_origin(tensor);
        const std::size_t listed = tensors[tensor.use.slot.api_name].members.size();
        members.push_back(tensor.dense());
        if (members.size() < listed) continue;
        dense.set(tensor.use.slot, listed == 0 ? members.front() : Tensor::list_of(members));
        members.clear();
    }
    state.session->compute(plan, dense, stream.overflow);
    state.contents.set(uses.front().ranges, Content::unwritten);
    for (const PlacedTensor& tensor : placed) {
        if (tensor.use.slot.is_output()) tensor.write_back();
    }
    state.enqueue(stream, uses);
    History& history = state.histories[stream.device];
    stream.time = state.session->launch(planned, dense, history, state.clock, stream.time, stream.id);
    for (const PlacedTensor& tensor : placed) tensor.forget_copy(history);
}

}  // namespace cubesim::device
