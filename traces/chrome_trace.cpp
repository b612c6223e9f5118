#include "traces/chrome_trace.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

namespace cubesim {
namespace {

std::string json_string(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Viewers count in nanoseconds. Rounding both ends of a slice keeps neighbours from overlapping.
double on_grid(double us) { return std::round(us * 1e3) / 1e3; }

class TraceWriter {
public:
    explicit TraceWriter(const Timeline& timeline) : timeline_(timeline) {}

    std::string events() {
        for (int core = 0; core < std::ssize(timeline_.cores); ++core) name_tracks(core);
        std::unordered_map<Count, const Slice*> sets;
        for (const Slice& slice : timeline_.slices) {
            slice.kind == Slice::Kind::work ? add_work(slice) : add_flag(slice);
            if (slice.kind == Slice::Kind::set_flag) sets.emplace(slice.flag_id, &slice);
            const bool stalled = slice.kind == Slice::Kind::wait_flag && slice.end_us > slice.start_us;
            if (stalled && sets.contains(slice.flag_id)) add_arrow(*sets[slice.flag_id], slice);
        }
        if (timeline_.omitted_slices > 0) add_activity();
        return std::move(text_);
    }

private:
    template <class... Args>
    void add(int core, Pipe pipe, fmt::format_string<Args...> fields, Args&&... args) {
        fmt::format_to(std::back_inserter(text_), R"({}{{"pid":"{}","tid":"{}",)", text_.empty() ? "" : ",\n",
                       timeline_.cores[core].name, name_of(pipe));
        fmt::format_to(std::back_inserter(text_), fields, std::forward<Args>(args)...);
        text_ += '}';
    }

    void name_tracks(int core) {
        add(core, Pipe::scalar, R"("ph":"M","name":"process_name","args":{{"name":"{}"}})", timeline_.cores[core].name);
        add(core, Pipe::scalar, R"("ph":"M","name":"process_sort_index","args":{{"sort_index":{}}})", core);
        for (const Pipe pipe : all_pipes) {
            if (!has_pipe(timeline_.cores[core].kind, pipe)) continue;
            add(core, pipe, R"("ph":"M","name":"thread_name","args":{{"name":"{}"}})", name_of(pipe));
            add(core, pipe, R"("ph":"M","name":"thread_sort_index","args":{{"sort_index":{}}})",
                static_cast<int>(pipe));
        }
    }

    void add_work(const Slice& slice) {
        add(slice.core, slice.pipe, R"("ph":"X","name":"{}","ts":{:.3f},"dur":{:.3f},"args":{{"detail":{}}})",
            slice.name, on_grid(slice.start_us), on_grid(slice.end_us) - on_grid(slice.start_us),
            json_string(slice.detail));
    }

    /// Insight takes pairs of begin and end only under these two names.
    void add_flag(const Slice& slice) {
        const char* name = slice.kind == Slice::Kind::set_flag ? "SET_FLAG" : "WAIT_FLAG";
        add(slice.core, slice.pipe, R"("ph":"B","name":"{}","id":{},"ts":{:.3f},"args":{{"detail":{}}})", name,
            ++last_id_, on_grid(slice.start_us), json_string(slice.detail));
        add(slice.core, slice.pipe, R"("ph":"E","name":"{}","id":{},"ts":{:.3f})", name, last_id_,
            on_grid(slice.end_us));
    }

    void add_arrow(const Slice& set, const Slice& wait) {
        ++last_id_;
        for (const auto& [phase, slice] : {std::pair{'s', &set}, {'t', &wait}}) {
            add(slice->core, slice->pipe, R"("ph":"{}","name":"flow","cat":"{}To{}","id":{},"ts":{:.3f})", phase,
                name_of(set.pipe), name_of(wait.pipe), last_id_, on_grid(slice->end_us));
        }
    }

    /// Stands in for the slices that were left out.
    void add_activity() {
        for (int core = 0; core < std::ssize(timeline_.cores); ++core) {
            for (const Pipe pipe : all_pipes) {
                const std::vector<float>& busy = timeline_.cores[core].busy[pipe];
                for (std::size_t bin = 0; bin < busy.size() && pipe != Pipe::scalar; ++bin) {
                    add(core, pipe, R"("ph":"C","name":"{} busy","ts":{:.3f},"args":{{"percent":{:.0f}}})",
                        name_of(pipe), bin * timeline_.bin_us, 100 * busy[bin]);
                }
            }
        }
    }

    const Timeline& timeline_;
    std::string text_;
    Count last_id_ = 0;
};

}  // namespace

std::string omission_note(const Timeline& timeline) {
    if (timeline.omitted_slices == 0) return "";
    return fmt::format(
        "the trace is complete for the first {:.1f} us and leaves out {} later slices; its counters of pipe use cover "
        "the whole run",
        timeline.complete_until_us, timeline.omitted_slices);
}

std::string chrome_trace(const Timeline& timeline, std::string_view title) {
    // Insight looks for the profiling type before the first bracket.
    return fmt::format(R"({{"profilingType":"op","displayTimeUnit":"ns","schemaVersion":2,)"
                       R"("otherData":{{"title":{},"omitted_slices":{},"note":{}}},"traceEvents":[)"
                       "\n{}\n]}}\n",
                       json_string(title), timeline.omitted_slices, json_string(omission_note(timeline)),
                       TraceWriter(timeline).events());
}

}  // namespace cubesim
