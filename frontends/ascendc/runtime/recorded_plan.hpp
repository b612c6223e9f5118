// A launch that has run, as the plan that the device times, traces and profiles.
#pragma once

#include "kernels/plan.hpp"

namespace cubesim::ascendc {

class RecordedPlan final : public Plan {
public:
    RecordedPlan(const Soc& chip, Program program, Count instructions)
        : Plan("Ascend C", chip), program_(std::move(program)), instructions_(instructions) {
        for (const Region& region : program_.regions) {
            const auto kind = region.is_input() ? TensorSlot::Kind::input : TensorSlot::Kind::output;
            if (region.bytes() > 0)
                uses.push_back({{region.name, region.name, "", kind}, region.dimensions, *region.dtype});
        }
    }
    RecordedPlan(const RecordedPlan&) = delete;

    Program program() const override { return program_; }
    bool keeps_code_warm() const override { return true; }

    Summary summary() const override {
        const Launch& launch = program_.launches.front();
        return {.title = launch.name, .kernel = launch.name, .cores = launch.groups, .vendors = false};
    }

    /// Launches that agree in these share a trace.
    Values fields() const override {
        const Launch& launch = program_.launches.front();
        Shape sizes{launch.line, launch.groups, instructions_};
        for (const Region& region : program_.regions) sizes.push_back(region.bytes());
        Values fields;
        fields.set("kernel", launch.name);
        fields.set("sizes", sizes);
        return fields;
    }

private:
    Program program_;
    Count instructions_;
};

}  // namespace cubesim::ascendc
