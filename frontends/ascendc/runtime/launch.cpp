// From `<<<>>>` to a task on a stream: finds both copies of the kernel, runs and checks it, and hands it to the device.
#include <fmt/format.h>

#include <map>
#include <mutex>
#include <regex>

#include "base/files/output_files.hpp"
#include "base/numbers/float_environment.hpp"
#include "base/text.hpp"
#include "device/runtime_lock.hpp"
#include "frontends/ascendc/runtime/call_sites.hpp"
#include "frontends/ascendc/runtime/recorded_plan.hpp"
#include "frontends/ascendc/runtime/running_launch.hpp"
#include "model/text/program_text.hpp"
#include "studies/run/request.hpp"

namespace cubesim::ascendc {
namespace {

constexpr Count max_emitted_programs = 16;
constexpr Count min_instructions_for_threads = 10'000;

struct KernelCopies {
    KernelEntry cube{};
    KernelEntry vector{};
};

struct KnownKernels {
    std::mutex turn;
    std::map<std::pair<std::uint64_t, std::string>, KernelCopies> by_key;
};

/// clang numbers a file's lambdas, and the two copies need not have the same ones.
std::pair<std::uint64_t, std::string> key_of(std::uint64_t site, const char* type_name) {
    static const auto& lambda_number = *new std::regex(R"(\d+\$_\d+)");
    return {site, std::regex_replace(type_name, lambda_number, "$")};
}

KernelCopies copies_of(const LaunchRequest& request) {
    auto& known = device::immortal<KnownKernels>();
    const std::scoped_lock turn(known.turn);
    const KernelCopies copies = known.by_key[key_of(request.site, request.name)];
    if (copies.cube.run != nullptr && copies.vector.run != nullptr) return copies;
    throw ProgramError(
        "this launch has no code for both kinds of core: it must not depend on the kind, nor run before main()");
}

thread_local std::optional<Declaration>* awaited_declaration = nullptr;
thread_local std::optional<std::uint64_t> chosen_tiling_key;

Declaration declaration_of(const KernelEntry& entry, const void* body) {
    std::optional<Declaration> declaration;
    awaited_declaration = &declaration;
    entry.run(body);
    awaited_declaration = nullptr;
    if (!declaration) throw ProgramError("only a __global__ function can be launched");
    return *declaration;
}

/// Without a declared type, a core of each kind for which the kernel has work.
std::vector<CoreKind> members_for(KernelMetaType type, const KernelCopies& copies) {
    using enum CoreKind;
    if (type == KERNEL_TYPE_MAX && copies.cube.has_work)
        type = copies.vector.has_work ? KERNEL_TYPE_MIX_AIC_1_2 : KERNEL_TYPE_MIX_AIC_1_0;
    switch (type) {
        case KERNEL_TYPE_AIC_ONLY:
        case KERNEL_TYPE_MIX_AIC_1_0: return {cube};
        case KERNEL_TYPE_MIX_AIC_1_1: return {cube, vector};
        case KERNEL_TYPE_MIX_AIC_1_2: return {cube, vector, vector};
        default: return {vector};
    }
}

Kernel kernel_for(const LaunchRequest& request, const Declaration& declaration, const KernelCopies& copies,
                  Count line) {
    Kernel kernel{
        .launch = {.name = declaration.name,
                   .groups = request.groups,
                   .members = members_for(declaration.type, copies),
                   .line = line},
        .run = [copies, body = request.body](
                   CoreKind kind) { (kind == CoreKind::cube ? copies.cube : copies.vector).run(body); },
        .auto_sync = declaration.auto_sync,
        .has_cross_flags = declaration.type != KERNEL_TYPE_AIC_ONLY && declaration.type != KERNEL_TYPE_AIV_ONLY};
    const std::vector<std::string_view> names = split(declaration.parameters, ',');
    for (std::size_t index = 0; index < request.arguments; ++index)
        kernel.arguments.push_back({std::string(index < names.size() ? names[index] : ""), request.pointers[index]});
    return kernel;
}

/// The host would follow such a pointer without a fault, so only here can it be noticed.
void check_arguments(const Kernel& kernel) {
    for (const auto& [name, pointer] : kernel.arguments) {
        if (pointer == nullptr || device::number_of(pointer) == device::hardware_sync_address) continue;
        const device::Allocation* allocation = device::runtime().heap.find(pointer, name);
        if (allocation != nullptr && allocation->device) continue;
        complain_at(kernel.launch.line,
                    fmt::format("{} points to the host's memory, which a kernel cannot reach: allocate it with "
                                "aclrtMalloc and copy the data there",
                                name));
    }
}

/// p.txt for the first launch, then p.2.txt and so on.
void emit_program(const Soc& soc, const std::function<Program()>& make_program) {
    read_variable("emit_program", [&](std::string_view value) {
        static Count launches = 0;
        if (++launches > max_emitted_programs)
            return warn_at(0, fmt::format("only the first {} launches are saved as programs", max_emitted_programs));
        std::filesystem::path file = value;
        if (launches > 1) file.replace_extension(fmt::format("{}{}", launches, file.extension().string()));
        const Program program = make_program();
        replace_file(file, program_text(soc, program, program.launches.front().name));
    });
}

void take_time(RunningLaunch& launch, device::Stream& stream) {
    device::Runtime& state = device::runtime();
    const auto plan = std::make_shared<RecordedPlan>(launch.chip.soc, launch.program, launch.recording->instructions());
    Tensors tensors;
    for (std::size_t index = 0; const Region& region : launch.program.regions)
        tensors.set(region.name, {region.dimensions, *region.dtype, launch.memory.bytes_of(index++)});
    const device::PlannedCall call{plan, state.session->settings.timing, true, launch.recording->bytes()};
    stream.time = state.session->launch(std::make_shared<device::PlannedCall>(call), tensors,
                                        state.histories[stream.device], state.clock, stream.time, stream.id);
}

void run_on_stream(const Kernel& kernel, void* handle) {
    device::Runtime& state = device::runtime();
    const Soc& soc = session().soc();
    state.context();
    device::Stream& stream = state.stream(handle);
    if (!capabilities_of(soc).has_vector_cores) throw NotModelled("Ascend C on {}; it runs on A2 and A3", soc.name);
    check_arguments(kernel);

    RunningLaunch launch(kernel, soc, stream);
    launch.run();
    const std::vector<device::MemoryUse> uses = launch.memory.uses();
    state.order.require_no_race(stream.id, uses);
    std::vector<PoisonRun> poison = launch.memory.poison();
    std::vector<std::string> assumptions;
    try {
        assumptions = check_program(soc, launch.program, &poison);
        if (launch.unflagged_store) throw ProgramError(*launch.unflagged_store);
    } catch (const ProgramError&) {
        emit_program(soc, [&] { return launch.program; });
        throw;
    }
    emit_program(soc, [&] {
        Program program = launch.program;
        program.regions = launch.memory.declarations(poison);
        return program;
    });
    // What the check has assumed may be an order of atomic adds, which one thread keeps the same from run to run.
    const bool takes_threads = assumptions.empty() && launch.recording->instructions() >= min_instructions_for_threads;
    launch.finish_computing(takes_threads ? session().settings.values.threads : 1);
    for (const std::string& assumption : assumptions)
        note_at(0, fmt::format("{} passes the check if this holds: {}", kernel.launch.name, assumption));
    for (const std::string_view caveat : launch.caveats) note_at(0, caveat);
    if (launch.chip.cube_met_nan)
        warn_at(kernel.launch.line, "an Mmad has a NaN among its operands, at which a device may fault");
    if (state.session->settings.log) {
        fmt::print(stderr, "cubesim: {}: {} groups of {} cores, {} instructions\n", kernel.launch.name,
                   kernel.launch.groups, kernel.launch.members.size(), launch.recording->instructions());
    }

    launch.memory.publish(poison);
    state.enqueue(stream, uses);
    take_time(launch, stream);
}

}  // namespace

bool add_entry(std::int32_t side, const KernelEntry& entry) {
    auto& known = device::immortal<KnownKernels>();
    const std::scoped_lock turn(known.turn);
    KernelCopies& copies = known.by_key[key_of(entry.site, entry.name)];
    (side == AscendC::AIC ? copies.cube : copies.vector) = entry;
    return true;
}

bool declare(std::int32_t side, const Declaration& declaration) {
    if (awaited_declaration == nullptr) {
        Core::enter(side, __builtin_return_address(0));
        return false;
    }
    *awaited_declaration = declaration;
    return true;
}

std::uint64_t tiling_key() {
    if (!chosen_tiling_key && Core::running() != nullptr)
        warn_at(line_of(__builtin_return_address(0)),
                "the tiling key is 0, as the host has not called cubesimSetTilingKey");
    return chosen_tiling_key.value_or(0);
}

void fail_assertion(const char* condition, const char* message) {
    const Core* core = Core::running();
    if (core == nullptr) return;
    const std::string_view words = trimmed(message);
    stop(ProgramError("assert({}) has failed{}{}", condition, words.empty() ? "" : ": ", words),
         line_of(__builtin_return_address(0)), core->name());
}

void launch_kernel(const LaunchRequest& request) {
    const void* site = __builtin_return_address(0);
    if (const Core* core = Core::running())
        stop(ProgramError("a kernel cannot launch another"), line_of(site), core->name());
    std::optional<device::RuntimeLock> lock;
    try {
        const KernelCopies copies = copies_of(request);
        const Declaration declaration = declaration_of(copies.vector, request.body);
        lock.emplace(lasting(declaration.name));
        const DefaultFloatEnvironment environment;
        set_current_launch(declaration.name, line_of(site));
        run_on_stream(kernel_for(request, declaration, copies, line_of(site)), request.stream);
    } catch (const std::exception& error) {
        if (!lock) lock.emplace("Ascend C");
        stop(error, line_of(site));
    }
}

}  // namespace cubesim::ascendc

extern "C" void cubesimSetTilingKey(std::uint64_t key) { cubesim::ascendc::chosen_tiling_key = key; }
