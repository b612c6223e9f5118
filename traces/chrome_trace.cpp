// MindStudio Insight's rules: the profiling type stands before the file's first bracket, `pid` and `tid` are the
// tracks' names, and an arrow ends with a step (`t`). Perfetto's: every slice is complete (`X`), and each end of an
// arrow lies inside its slice.
#include "traces/chrome_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "base/json.hpp"

namespace cubesim {
namespace {

// Where slices are drawn. Viewers count whole nanoseconds, about two cycles, and nest or drop a slice without length.

using Nanoseconds = std::int64_t;

inline Nanoseconds nanoseconds(double us) { return std::llround(us * 1e3); }

struct DrawnSlice {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    std::optional<std::size_t> set;  ///< of a release: the index of the SET that its arrow comes from
};

std::optional<std::size_t> index_of_set(const std::vector<Slice>& slices, Count order) {
    const auto set = std::ranges::lower_bound(slices, order, {}, &Slice::order);
    if (set == slices.end() || set->order != order || set->kind != Slice::Kind::set) return std::nullopt;
    return set - slices.begin();
}

/// One for each of the timeline's slices. Each is at least a nanosecond long, which it takes from what comes before it
/// on its pipe; none overlaps another, and no arrow points backwards.
std::vector<DrawnSlice> lay_out_slices(const Timeline& timeline) {
    const std::vector<Slice>& slices = timeline.slices;
    std::vector<DrawnSlice> drawn;
    drawn.reserve(slices.size());
    for (const Slice& slice : slices)
        drawn.push_back(
            {nanoseconds(slice.start_us), nanoseconds(slice.end_us), index_of_set(slices, slice.set_order)});

    // Going backwards, each slice makes way for the next on its pipe, and a SET for its release.
    PerPipe<Nanoseconds> no_limits;
    no_limits.fill(std::numeric_limits<Nanoseconds>::max());
    std::vector next_starts(timeline.cores.size(), no_limits);
    Nanoseconds earliest = 0;
    for (std::size_t index = slices.size(); index-- > 0;) {
        DrawnSlice& slice = drawn[index];
        Nanoseconds& next_start = next_starts[slices[index].core][slices[index].pipe];
        slice.end = std::min(slice.end, next_start);
        slice.start = std::min(slice.start, slice.end - 1);
        next_start = slice.start;
        if (slice.set) drawn[*slice.set].end = std::min(drawn[*slice.set].end, slice.end);
        earliest = std::min(earliest, slice.start);
    }
    // Viewers drop what lies before time zero.
    for (DrawnSlice& slice : drawn) {
        slice.start -= earliest;
        slice.end -= earliest;
    }
    return drawn;
}

std::string json_string(std::string_view text) { return json_text(text); }

struct Track {
    std::string_view process;
    std::string_view thread;
};

class TraceWriter {
public:
    TraceWriter(const Timeline& timeline, std::string& text)
        : timeline_(timeline), drawn_(lay_out_slices(timeline)), text_(text) {}

    void add_events() {
        if (timeline_.launches.size() > 1) add_launches();
        name_cores();
        for (std::size_t index = 0; index < drawn_.size(); ++index) add_slice(timeline_.slices[index], drawn_[index]);
        for (std::size_t index = 0; index < drawn_.size(); ++index) {
            if (drawn_[index].set) add_arrow(*drawn_[index].set, index);
        }
        if (timeline_.cores_dropped) add_dropped_cores();
    }

private:
    template <class... Args>
    void add(const Track& track, fmt::format_string<Args...> fields, Args&&... args) {
        fmt::format_to(std::back_inserter(text_), R"({}{{"pid":"{}","tid":"{}",)", std::exchange(separator_, ",\n"),
                       track.process, track.thread);
        fmt::format_to(std::back_inserter(text_), fields, std::forward<Args>(args)...);
        text_ += '}';
    }

    Track track_of(const Slice& slice) const { return {timeline_.cores[slice.core].name, name_of(slice.pipe)}; }

    /// Processes get their places in the order in which they are named. The name starts with the place too, for viewers
    /// that sort by name. Perfetto names a process after its `pid` at each event, so ours is dated after the last.
    void name_process(const Track& track, std::string_view mark = "") {
        add(track, R"("ph":"M","name":"process_name","ts":{:.3f},"args":{{"name":"{:03} {}{}"}})",
            timeline_.launches.back().end_us + 1, processes_, track.process, mark);
        add(track, R"("ph":"M","name":"process_sort_index","args":{{"sort_index":{}}})", processes_++);
    }

    void name_thread(const Track& track, int place) {
        add(track, R"("ph":"M","name":"thread_name","args":{{"name":"{}"}})", track.thread);
        add(track, R"("ph":"M","name":"thread_sort_index","args":{{"sort_index":{}}})", place);
    }

    /// The group that finishes last comes first.
    void name_cores() {
        const Count critical_group = timeline_.launches[timeline_.main_launch].critical_group;
        for (const bool critical : {true, false}) {
            for (const TimelineCore& core : timeline_.cores) {
                if ((core.group == critical_group) == critical && (core.traced || timeline_.cores_dropped))
                    name_tracks(core, critical ? " (critical)" : "");
            }
        }
    }

    void name_tracks(const TimelineCore& core, std::string_view mark) {
        name_process({core.name, name_of(Pipe::scalar)}, mark);
        for (const Pipe pipe : all_pipes) {
            if (core.traced && has_pipe(core.kind, pipe))
                name_thread({core.name, name_of(pipe)}, static_cast<int>(pipe));
        }
    }

    void add_complete(const Track& track, std::string_view name, Nanoseconds start, Nanoseconds end,
                      std::string_view args) {
        add(track, R"("ph":"X","name":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}})", json_string(name), start / 1e3,
            (end - start) / 1e3, args);
    }

    void add_launches() {
        const Track track{"launches", "TASK"};
        name_process(track);
        name_thread(track, 0);
        for (const LaunchActivity& launch : timeline_.launches) {
            if (!timeline_.options.window.meets(launch.start_us, launch.end_us)) continue;
            add_complete(track, launch.name, nanoseconds(launch.start_us), nanoseconds(launch.end_us),
                         fmt::format(R"("detail":"core{} finishes last")", launch.critical_group));
        }
    }

    void add_slice(const Slice& slice, const DrawnSlice& drawn) {
        std::string args = R"("detail":)" + json_string(slice.detail);
        if (!slice.reason.empty()) args += R"(,"reason":)" + json_string(slice.reason);
        if (slice.line > 0) {
            args += timeline_.sources.empty() ? fmt::format(R"(,"line":{})", slice.line)
                                              : R"(,"source":)" + json_string(timeline_.sources.at(slice.line - 1));
        }
        add_complete(track_of(slice), slice.name, drawn.start, drawn.end, args);
    }

    void add_arrow(std::size_t set, std::size_t release) {
        const Track from = track_of(timeline_.slices[set]);
        const Track to = track_of(timeline_.slices[release]);
        const auto add_end = [&](const Track& track, char phase, const DrawnSlice& slice) {
            add(track, R"("ph":"{}","name":"flow","cat":"{}To{}","id":{},"ts":{:.3f})", phase, from.thread, to.thread,
                release, slice.start / 1e3);
        };
        add_end(from, 's', drawn_[set]);
        add_end(to, 't', drawn_[release]);
    }

    /// Counters of pipe use stand in for the cores that the limit left out.
    void add_dropped_cores() {
        for (const TimelineCore& core : timeline_.cores) {
            if (core.traced) continue;
            for (const LaunchActivity& launch : timeline_.launches) {
                const auto activity = std::ranges::find(launch.cores, core.name, &CoreActivity::name);
                if (activity == launch.cores.end()) continue;
                for (const Pipe pipe : all_pipes) add_counter({core.name, name_of(pipe)}, launch, activity->busy[pipe]);
            }
        }
    }

    void add_counter(const Track& track, const LaunchActivity& launch, const std::vector<float>& busy) {
        long shown = 0;
        const auto show = [&](double us, long percent) {
            if (std::exchange(shown, percent) != percent)
                add(track, R"("ph":"C","name":"{} busy","ts":{:.3f},"args":{{"percent":{}}})", track.thread, us,
                    percent);
        };
        const TimeWindow& window = timeline_.options.window;
        for (std::size_t bin = 0; bin < busy.size(); ++bin) {
            const double start_us = launch.start_us + bin * launch.bin_us;
            if (window.meets(start_us, start_us + launch.bin_us))
                show(std::max(start_us, window.from_us), std::lround(100 * busy[bin]));
        }
        show(std::min(launch.end_us, window.to_us), 0);
    }

    const Timeline& timeline_;
    std::vector<DrawnSlice> drawn_;
    std::string& text_;
    std::string_view separator_ = "\n";
    int processes_ = 0;
};

/// Viewers ignore these; `cubesim report` sets them beside the source.
Json line_times_json(const Timeline& timeline) {
    Json lines = Json::array();
    for (const LineTime& time : timeline.line_times) {
        lines.push_back({{"source", timeline.sources.at(time.line - 1)},
                         {"core", time.kind == CoreKind::cube ? "cube" : "vector"},
                         {"pipe", name_of(time.pipe)},
                         {"instructions", time.instructions},
                         {"busy_us", time.busy_us},
                         {"stalled_us", time.stalled_us}});
    }
    return lines;
}

}  // namespace

std::string chrome_trace(const Timeline& timeline, std::string_view title) {
    std::string text = fmt::format(R"({{"profilingType":"op","displayTimeUnit":"ns","schemaVersion":2,)"
                                   R"("otherData":{{"title":{},"omitted_slices":{},"note":{}}},"traceEvents":[)",
                                   json_string(title), timeline.omitted_slices, json_string(omission_note(timeline)));
    TraceWriter(timeline, text).add_events();
    text += "\n]";
    if (!timeline.line_times.empty()) text += R"(,"sourceLines":)" + json_text(line_times_json(timeline));
    text += "}\n";
    return text;
}

}  // namespace cubesim
