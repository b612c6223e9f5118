#include "traces/waveform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace cubesim {
namespace {

using Picoseconds = std::int64_t;

Picoseconds picoseconds(double us) { return std::llround(us * 1e6); }

struct Edge {
    Picoseconds time;
    std::size_t wire;
    char level;
};

std::size_t wire_of(std::size_t core, Pipe pipe) { return core * all_pipes.size() + static_cast<std::size_t>(pipe); }

std::string vcd_comments(const Timeline& timeline) {
    std::string text;
    const auto comment = [&](std::string_view words) { text += fmt::format("$comment {} $end\n", words); };
    if (const std::string note = omission_note(timeline); !note.empty()) comment(note);
    const auto traced = std::ranges::count_if(timeline.cores, &TimelineCore::traced);
    if (traced < std::ssize(timeline.cores))
        comment(fmt::format("it shows {} of the {} cores", traced, timeline.cores.size()));
    const double from_us = timeline.options.window.from_us;
    if (from_us > 0 || timeline.end_us() < timeline.launches.back().end_us)
        comment(fmt::format("it is cut to the window from {:.3f} to {:.3f} us", from_us, timeline.end_us()));
    for (const LaunchActivity& launch : timeline.launches) {
        std::string name = launch.name;
        std::ranges::replace(name, '$', '_');  // it could end the comment
        comment(fmt::format("launch {} runs from {:.3f} to {:.3f} us", name, launch.start_us, launch.end_us));
    }
    return text;
}

/// Opens a scope for each part of a name such as "core3.veccore0". Returns the wires.
std::vector<std::size_t> declare_wires(const Timeline& timeline, std::string& text) {
    std::vector<std::size_t> wires;
    std::vector<std::string_view> open;
    const auto enter = [&](const std::vector<std::string_view>& path) {
        const auto shared = static_cast<std::size_t>(std::ranges::mismatch(open, path).in1 - open.begin());
        for (std::size_t depth = shared; depth < open.size(); ++depth) text += "$upscope $end\n";
        for (std::size_t depth = shared; depth < path.size(); ++depth)
            text += fmt::format("$scope module {} $end\n", path[depth]);
        open = path;
    };
    for (std::size_t index = 0; index < timeline.cores.size(); ++index) {
        const TimelineCore& core = timeline.cores[index];
        if (!core.traced) continue;
        enter(split(core.name, '.'));
        for (const Pipe pipe : all_pipes) {
            if (!has_pipe(core.kind, pipe)) continue;
            wires.push_back(wire_of(index, pipe));
            text += fmt::format("$var wire 1 w{} {} $end\n", wires.back(), name_of(pipe));
        }
    }
    enter({});
    return wires;
}

/// In the order of time, and at most one for a wire at any one time.
std::vector<Edge> edges_of(const Timeline& timeline, const std::vector<std::size_t>& wires) {
    const double known_until_us = timeline.cut_us.value_or(timeline.end_us());
    const Picoseconds from = picoseconds(timeline.options.window.from_us);
    const Picoseconds to = picoseconds(known_until_us);

    // A wire's later edge replaces one at the same time, and an edge that changes nothing is dropped.
    std::vector<std::vector<Edge>> by_wire(timeline.cores.size() * all_pipes.size());
    const auto drive = [&](std::size_t wire, Picoseconds time, char level) {
        std::vector<Edge>& edges = by_wire[wire];
        while (!edges.empty() && edges.back().time >= time) edges.pop_back();
        if (edges.empty() || edges.back().level != level) edges.push_back({time, wire, level});
    };
    for (const std::size_t wire : wires) {
        drive(wire, 0, 'x');
        drive(wire, from, '0');
    }
    for (const Slice& slice : timeline.slices) {
        if (slice.kind != Slice::Kind::work) continue;
        drive(wire_of(slice.core, slice.pipe), std::clamp(picoseconds(slice.start_us), from, to), '1');
        drive(wire_of(slice.core, slice.pipe), std::clamp(picoseconds(slice.end_us), from, to), '0');
    }
    std::vector<Edge> edges;
    for (const std::size_t wire : wires) {
        if (known_until_us < timeline.launches.back().end_us) drive(wire, to, 'x');
        edges.insert(edges.end(), by_wire[wire].begin(), by_wire[wire].end());
    }
    std::ranges::stable_sort(edges, {}, &Edge::time);
    return edges;
}

}  // namespace

std::string waveform_of(const Timeline& timeline) {
    std::string text = "$version cubesim $end\n" + vcd_comments(timeline) + "$timescale 1 ps $end\n";
    text += "$scope module chip $end\n";
    const std::vector<std::size_t> wires = declare_wires(timeline, text);
    text += "$upscope $end\n$enddefinitions $end\n";

    Picoseconds now = -1;
    const auto advance_to = [&](Picoseconds time) {
        if (std::exchange(now, time) != time) text += fmt::format("#{}\n", time);
    };
    for (const Edge& edge : edges_of(timeline, wires)) {
        advance_to(edge.time);
        text += fmt::format("{}w{}\n", edge.level, edge.wire);
    }
    advance_to(picoseconds(timeline.launches.back().end_us));
    return text;
}

}  // namespace cubesim
