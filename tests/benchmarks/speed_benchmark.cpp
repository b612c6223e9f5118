// cubesim beside oneDNN's int8 GEMM on the same shapes. Each round times both, and `ratio` is the median of ours over
// theirs.
#include <benchmark/benchmark.h>
#include <dnnl.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <fstream>

#include "base/files/npy.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "studies/run/planning.hpp"
#include "tests/support/scratch_folder.hpp"

extern "C" void omp_set_num_threads(int threads);

namespace cubesim {
namespace {

using Work = std::function<void()>;

Request layer(Elements m, Elements k, Elements n, bool per_token = false) {
    Request request;
    request.call.set(quant_matmul::m, m).set(quant_matmul::k, k).set(quant_matmul::n, n);
    request.call.set(quant_matmul::per_token, per_token)
        .set(quant_matmul::out_dtype, per_token ? DType::bfloat16 : DType::float16);
    return request;
}

double wall_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// Work in a child process or on two threads needs the wall clock.
void compare(benchmark::State& state, const Work& ours, const Work& theirs, double (*now)() = processor_seconds) {
    constexpr std::size_t min_rounds = 3;
    constexpr std::size_t max_rounds = 101;
    constexpr double enough_seconds = 5;
    const auto seconds_for = [&](const Work& work) {
        const double start = now();
        work();
        return now() - start;
    };
    const auto median = [](std::vector<double> values) {
        std::ranges::sort(values);
        return values[values.size() / 2];
    };
    std::vector<double> own;
    std::vector<double> peers;
    std::vector<double> ratios;
    for ([[maybe_unused]] auto once : state) {
        const double end = now() + enough_seconds;
        while (own.size() < min_rounds || (own.size() < max_rounds && now() < end)) {
            peers.push_back(seconds_for(theirs));
            own.push_back(seconds_for(ours));
            ratios.push_back(own.back() / peers.back());
        }
        state.SetIterationTime(median(own));
    }
    state.counters["ratio"] = median(ratios);
    state.counters["peer_ms"] = 1e3 * median(peers);
    state.SetLabel(std::string(name_of(best_host_isa())));
}

/// Both sides get an output that is already in memory.
struct Contest {
    explicit Contest(const Request& request)
        : call(with_random_inputs(make_plan(request), 1)),
          plain(call.plan->random_inputs(1)),
          out(call.plan->allocate_outputs()["out"]),
          sums(out.size()) {}

    Work values(int threads) {
        Tensors tensors = call.inputs;
        tensors.set("out", out);
        return [this, tensors, threads] { call.plan->compute(tensors, {threads}); };
    }
    Work timing() const {
        return [this] { benchmark::DoNotOptimize(simulate_timing(*call.plan)); };
    }
    Work one_dnn() {
        return [this] {
            const Problem problem = problem_of(call.plan->fields());
            const auto bytes = [](const Tensor& tensor) {
                return reinterpret_cast<const std::int8_t*>(tensor.bytes.data());
            };
            const std::int32_t no_offset = 0;
            omp_set_num_threads(1);
            dnnl_gemm_s8s8s32('N', 'N', 'F', problem.m, problem.n, problem.k, 1, bytes(plain["x1"]), problem.k, 0,
                              bytes(plain["x2"]), problem.n, 0, 0, sums.data(), problem.n, &no_offset);
        };
    }

    LoadedPlan call;
    Tensors plain;
    Tensor out;
    std::vector<std::int32_t> sums;
};

void values(benchmark::State& state, const Request& request) {
    Contest contest(request);
    compare(state, contest.values(1), contest.one_dnn());
}

void timing_alone(benchmark::State& state, const Request& request) {
    Contest contest(request);
    compare(state, contest.timing(), contest.one_dnn());
}

void whole_process(benchmark::State& state, const Request& request) {
    Contest contest(request);
    const test::ScratchFolder folder;
    const Tensors& in = contest.plain;
    for (const auto& [name, tensor] : {std::pair{"a.npy", &in["x1"]}, {"w.npy", &in["x2"]}, {"s.npy", &in["x2_scale"]}})
        folder.write(name, npy_header(*tensor).append(tensor->chars()));
    const std::string command = fmt::format(
        "cd '{}' && '{}' run --no-timing --threads 1 --x1 a.npy --x2 w.npy --x2-scale s.npy --out y.npy > /dev/null",
        folder.path.string(), CUBESIM_COMMAND);
    compare(
        state,
        [&] {
            if (std::system(command.c_str()) != 0) state.SkipWithError("the command failed");
        },
        contest.one_dnn(), wall_seconds);
}

void two_threads(benchmark::State& state, const Request& request) {
    Contest contest(request);
    compare(state, contest.values(2), contest.values(1), wall_seconds);
}

void ten_times_the_work(benchmark::State& state, bool timed) {
    Contest small(layer(1024, 4096, 4096, true));
    Contest large(layer(10240, 4096, 4096, true));
    timed ? compare(state, large.timing(), small.timing()) : compare(state, large.values(1), small.values(1));
}

#define CONTEST(function, name, argument) \
    BENCHMARK_CAPTURE(function, name, argument)->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond)

CONTEST(values, 4096_fp16, layer(4096, 4096, 4096));
CONTEST(values, 4096_per_token_bf16, layer(4096, 4096, 4096, true));
CONTEST(values, m1, layer(1, 4096, 4096));
CONTEST(values, m16, layer(16, 4096, 4096));
CONTEST(timing_alone, 4096_per_token_bf16, layer(4096, 4096, 4096, true));
CONTEST(whole_process, 4096x8192x4096, layer(4096, 8192, 4096));
CONTEST(two_threads, 4096_per_token_bf16, layer(4096, 4096, 4096, true));
CONTEST(ten_times_the_work, values, false);
CONTEST(ten_times_the_work, timing, true);

}  // namespace
}  // namespace cubesim

BENCHMARK_MAIN();
