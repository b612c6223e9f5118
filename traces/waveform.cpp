#include "traces/waveform.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "traces/chrome_trace.hpp"

namespace cubesim {

std::string waveform_of(const Timeline& timeline) {
    const auto wire = [](std::size_t core, Pipe pipe) { return fmt::format("w{}{}", core, static_cast<int>(pipe)); };
    std::map<std::int64_t, std::map<std::string, char>> changes;
    std::string text = fmt::format("$comment {} $end\n$timescale 1 ps $end\n", omission_note(timeline));
    for (std::size_t core = 0; core < timeline.cores.size(); ++core) {
        text += fmt::format("$scope module {} $end\n", timeline.cores[core].name);
        for (const Pipe pipe : all_pipes) {
            if (!has_pipe(timeline.cores[core].kind, pipe)) continue;
            text += fmt::format("$var wire 1 {} {} $end\n", wire(core, pipe), name_of(pipe));
            changes[0][wire(core, pipe)] = '0';
        }
        text += "$upscope $end\n";
    }
    text += "$enddefinitions $end\n";
    for (const Slice& slice : timeline.slices) {
        if (slice.kind != Slice::Kind::work) continue;
        changes[std::llround(slice.start_us * 1e6)][wire(slice.core, slice.pipe)] = '1';
        changes[std::llround(slice.end_us * 1e6)][wire(slice.core, slice.pipe)] = '0';
    }
    for (const auto& [picosecond, levels] : changes) {
        text += fmt::format("#{}\n", picosecond);
        for (const auto& [name, level] : levels) text += level + name + '\n';
    }
    return text;
}

}  // namespace cubesim
