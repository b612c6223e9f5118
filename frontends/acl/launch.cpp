#include "frontends/acl/launch.hpp"

#include <array>
#include <list>
#include <utility>

#include "frontends/acl/runtime/runtime.hpp"
#include "frontends/acl/session.hpp"

namespace cubesim::acl {
namespace {

MemoryUse workspace_use(void* workspace, std::uint64_t size, Bytes asked, DeviceId device) {
    if (asked == 0) return {"workspace"};
    if (std::cmp_less(size, asked))
        throw Fault("workspaceSize is {}, but the first phase asked for {}: allocate and pass that many", size, asked);
    const Allocation& allocation = device_allocation(workspace, 0, device, "workspace");
    const auto before = static_cast<Bytes>(number_of(workspace) - allocation.start);
    if (before + asked > allocation.guaranteed) {
        throw Fault("workspace has {} bytes, but the first phase asked for {}: allocate that many",
                    allocation.requested - before, asked);
    }
    return {"workspace", Ranges(range_at(number_of(workspace), asked)), true};
}

/// The cores run in no fixed order, so nothing that a launch writes may be anything else of its own.
void require_apart(const std::vector<MemoryUse>& uses) {
    for (const MemoryUse& written : uses) {
        for (const MemoryUse& other : uses) {
            if (written.writes && written.name != other.name && boost::icl::intersects(written.ranges, other.ranges)) {
                throw Fault("{} overlaps {}, which leaves the result undefined: give it memory of its own",
                            written.name, other.name);
            }
        }
    }
}

void check_nz_origin(const PlacedTensor& input) {
    const Contents& contents = runtime().contents;
    const std::string_view name = input.argument.slot.api_name;
    const bool was_converted_here = input.argument.callers->is_conversion_target;
    if (contents.any(input.ranges, Content::plain_over_nz)) {
        const std::string message = fmt::format(
            "{} was converted to NZ and then copied over, and the new bytes are read as NZ: if they are plain, convert "
            "them with aclnnTransMatmulWeight and a new descriptor",
            name);
        // Under a descriptor of the program's own, they may well be blocked already.
        if (was_converted_here) return session().complain(message);
        session().warn(message);
    } else if (was_converted_here && contents.any(input.ranges, Content::plain)) {
        session().complain(fmt::format(
            "{} was never converted to NZ: the second phase of the conversion has to run on this memory first", name));
    }
}

/// A device reads whatever is there, and so do we.
void check_origin(const PlacedTensor& input) {
    if (input.use.format == Format::nz) check_nz_origin(input);
    if (const Bytes unwritten = runtime().contents.prepare_read(*input.allocation, input.ranges); unwritten > 0) {
        session().complain(
            fmt::format("{} of the bytes of {} were never written, and hold junk: copy its data to the device first",
                        unwritten, input.argument.slot.api_name));
    }
}

/// The first phase cannot see device memory, so a call whose work is written there is planned again with it.
std::shared_ptr<PlannedCall> plan_to_launch(const Executor& executor, const DeviceStream& stream) {
    const std::vector<TensorUse>& uses = executor.plan().uses;
    const auto use = std::ranges::find_if(uses, &TensorUse::steers_program);
    if (use == uses.end()) return executor.planned;
    PlacedTensor placed(executor.argument(use->slot), *use, stream.device);
    runtime().order.require_no_race(stream.id, std::array{MemoryUse{use->slot.api_name, placed.ranges}});
    check_origin(placed);
    Call call = executor.call;
    call.attributes.set(use->slot.name, placed.dense().integers());
    return session().plan(*executor.op, call);
}

}  // namespace

void launch(const Executor& executor, void* workspace, std::uint64_t workspace_size, aclrtStream stream_handle) {
    Runtime& state = runtime();
    state.require_open();
    DeviceStream& stream = state.stream(stream_handle);
    const std::shared_ptr<PlannedCall> planned = plan_to_launch(executor, stream);
    const Plan& plan = planned->plan();

    std::vector<MemoryUse> uses{workspace_use(workspace, workspace_size, plan.workspace_bytes, stream.device)};
    std::list<PlacedTensor> placed;
    for (const TensorUse& use : plan.uses) {
        if (use.bytes() == 0) continue;
        const PlacedTensor& tensor = placed.emplace_back(executor.argument(use.slot), use, stream.device);
        uses.push_back({use.slot.api_name, tensor.ranges, use.slot.is_output()});
    }
    require_apart(uses);
    state.order.require_no_race(stream.id, uses);

    Tensors tensors;
    for (PlacedTensor& tensor : placed) {
        if (!tensor.use.slot.is_output()) check_origin(tensor);
        tensors.set(tensor.use.slot, tensor.dense());
    }
    session().compute(plan, tensors, stream.overflow);
    state.contents.set(uses.front().ranges, Content::unwritten);
    for (const PlacedTensor& tensor : placed) {
        if (!tensor.use.slot.is_output()) continue;
        tensor.write_back();
        state.contents.set(tensor.ranges, tensor.use.format == Format::nz ? Content::nz : Content::plain);
    }
    state.enqueue(stream, uses);
    stream.time = session().launch(planned, state.clock, stream.time, stream.id);
}

}  // namespace cubesim::acl
