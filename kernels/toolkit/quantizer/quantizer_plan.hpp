#pragma once

#include <functional>

#include "kernels/toolkit/quantizer/arguments.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"
#include "kernels/toolkit/quantizer/tile_choices.hpp"

namespace cubesim::quantizer {

constexpr std::string_view inexact_divide_caveat =
    "a device's vector divide can be one ULP off, so a few values may differ by one there; verify allows for that";

/// One launch of cores that each run a CoreKernel. Its regions are its uses, in their order. An empty x has no launch.
class QuantizerPlan : public Plan {
public:
    struct Grid {
        std::string_view profiler_type;
        std::string_view api;
        Count cores = 0;
        std::function<std::unique_ptr<CoreKernel>(Count core)> kernel;  ///< may outlive the plan
        std::vector<std::string_view> activations{x};  ///< the inputs that earlier launches have just written
        double start_factor = 1;                       ///< of its start-up code, against that of the quantizers
    };

    Program program() const final;
    LaunchDescription launch_description() const override;
    void compute(const Tensors& tensors, const ValueOptions& options) const final;
    AccuracyClass accuracy_class() const override { return soc.is_310p() ? accuracy_on_310p : accuracy; }
    bool gains_from_static_graph() const final { return false; }
    bool keeps_code_warm() const final { return true; }

protected:
    /// Throws a Refusal if x, which is the first use, is past cubesim's limits, or the chip's memory too small.
    QuantizerPlan(const Operator& op, Soc chip, std::vector<TensorUse> tensor_uses);

    bool is_empty() const { return uses.front().bytes() == 0; }
    /// Its elements as one row. That of an absent tensor is empty.
    TensorView view_of(const TensorSlot& slot) const;

    /// Adds the cores, the use of UB, and whether the user changed the tiling.
    Summary completed(Summary summary) const;

    /// Throws InputError if the kernel does not fit the chip's UB.
    void launch_on(Grid grid, const TileChoices& choices);

private:
    BufferUse ub_use() const;

    Grid grid_;
    bool is_retiled_ = false;
};

}  // namespace cubesim::quantizer
