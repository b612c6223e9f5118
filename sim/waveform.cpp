#include "sim/waveform.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sim/kernel_session.hpp"

namespace cubesim {
namespace {

constexpr Bytes longest_waveform = 1024 * mib;

struct Edge {
    std::uint64_t picosecond;
    bool level;
    bool* wire;
};

std::uint64_t picoseconds(double us) { return static_cast<std::uint64_t>(us * 1e6); }

/// SystemC adds ".vcd" to `stem`. Returns the time stamp that ends a file that was written whole.
std::uint64_t trace_wires(const Timeline& timeline, const std::filesystem::path& stem) {
    const KernelSession session;
    sc_core::sc_report_handler::set_actions(sc_core::SC_INFO, sc_core::SC_DO_NOTHING);
    sc_core::sc_trace_file* file = sc_core::sc_create_vcd_trace_file(stem.c_str());
    std::deque<PerPipe<bool>> wires;
    for (const CoreActivity& core : timeline.cores) {
        wires.emplace_back();
        for (const Pipe pipe : all_pipes) {
            if (has_pipe(core.kind, pipe))
                sc_core::sc_trace(file, wires.back()[pipe], fmt::format("{}.{}", core.name, name_of(pipe)));
        }
    }
    std::vector<Edge> edges;
    for (const Slice& slice : timeline.slices) {
        if (slice.kind != Slice::Kind::work) continue;
        bool* wire = &wires[slice.core][slice.pipe];
        edges.insert(edges.end(),
                     {{picoseconds(slice.start_us), true, wire}, {picoseconds(slice.end_us), false, wire}});
    }
    std::ranges::stable_sort(edges, {}, &Edge::picosecond);
    for (const Edge& edge : edges) {
        const auto due = sc_core::sc_time::from_value(edge.picosecond);
        if (due > sc_core::sc_time_stamp()) sc_core::sc_start(due - sc_core::sc_time_stamp());
        *edge.wire = edge.level;
    }
    sc_core::sc_start(sc_core::sc_time::from_value(1));
    const std::uint64_t end = sc_core::sc_time_stamp().value();
    sc_core::sc_close_vcd_trace_file(file);
    return end;
}

struct ScratchFolder {
    std::string path = std::filesystem::temp_directory_path() / "cubesim-XXXXXX";

    ScratchFolder() {
        if (mkdtemp(path.data()) == nullptr) throw InputError("{}: {}", path, std::generic_category().message(errno));
    }
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }
};

}  // namespace

std::string waveform_of(const Timeline& timeline) {
    const ScratchFolder folder;
    const std::uint64_t end = trace_wires(timeline, folder.path + "/pipes");
    std::string text = read_text_file(folder.path + "/pipes.vcd", longest_waveform);
    // SystemC does not report failed writes.
    if (!trimmed(text).ends_with(fmt::format("#{}", end)))
        throw InputError("{}: no space for the waveform", folder.path);
    return text;
}

}  // namespace cubesim
