// What the pipes did over time: coarsely for every core, and instruction by instruction for those that are traced.
// Times count from the start of the first launch, and each launch starts when the one before it ends.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"
#include "model/isa/pipe.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

struct CoreActivity {
    std::string name;  ///< "core0.cubecore0", "core0.veccore1"
    Count group = 0;
    CoreKind kind = CoreKind::cube;
    PerPipe<std::vector<float>> busy;  ///< the busy share of each LaunchActivity::bin_us
    Count slices = 0;                  ///< the most that tracing this core takes
};

struct LaunchActivity {
    std::string name;
    double start_us = 0;
    double end_us = 0;
    double bin_us = 0;
    Count critical_group = 0;  ///< that of the core that finishes last
    std::vector<CoreActivity> cores;
};

struct Slice {
    enum class Kind : std::uint8_t {
        work,     ///< one instruction
        wait,     ///< the pipe is idle until something else has happened
        set,      ///< the instant of a SET that ends a wait
        release,  ///< the last instant of that wait, where the SET's arrow ends
        summary,  ///< the instructions of a stretch of time, run together
    };

    std::size_t core = 0;  ///< an index into Timeline::cores
    Pipe pipe = Pipe::scalar;
    Kind kind = Kind::work;
    double start_us = 0;
    double end_us = 0;
    std::string_view name;
    std::string detail;   ///< the instruction as a listing shows it
    std::string reason;   ///< of a wait
    Count line = 0;       ///< in the program's text; 0 if it has none
    Count order = 0;      ///< rises along each pipe, and from a SET to its WAIT
    Count set_order = 0;  ///< of a release: the `order` of its SET
};

/// What one line of a program's source costs one pipe, in the mean core of its kind.
struct LineTime {
    Count line = 0;
    CoreKind kind = CoreKind::cube;
    Pipe pipe = Pipe::scalar;
    double instructions = 0;
    double busy_us = 0;
    double stalled_us = 0;
};

/// A core as all the launches share it.
struct TimelineCore {
    std::string name;
    Count group = 0;
    CoreKind kind = CoreKind::cube;
    bool traced = false;
};

struct Timeline {
    std::vector<LaunchActivity> launches;  ///< empty unless the run was recorded
    std::size_t main_launch = 0;

    // The rest is filled only for a trace or a waveform.
    TraceOptions options;
    std::vector<TimelineCore> cores;
    std::vector<Slice> slices;         ///< by Slice::order; those of one pipe never overlap
    std::vector<std::string> sources;  ///< as Program::sources gives them, for the slices' lines
    std::vector<LineTime> line_times;  ///< only if there are sources
    bool cores_dropped = false;        ///< the limit left room only for the critical cores
    std::optional<double> cut_us;      ///< from here on the limit left room only for summaries
    Count omitted_slices = 0;          ///< the instructions and waits that the limit cost

    /// Where the window or the run ends.
    double end_us() const;
    /// An index into `cores`.
    std::size_t core_named(std::string_view name) const;
};

/// What the limit on slices left out and how to see it, as a sentence for users; empty if nothing.
std::string omission_note(const Timeline& timeline);

}  // namespace cubesim
