// What a cube core issues for its tasks of a grouped product.
#pragma once

#include <optional>

#include "kernels/grouped_matmul/experts_plan.hpp"
#include "kernels/grouped_matmul/scalar_work.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/matmul_loop.hpp"

namespace cubesim {

/// What every core of the launch knows.
struct ProductSetup {
    ProductSetup(const ExpertsPlan& plan, const MatmulTensors& tensors, const GroupedScalarWork& work)
        : soc(plan.soc), problem(plan.problem), tiling(plan.tiling), list(plan.list), tensors(tensors), work(work) {}
    virtual ~ProductSetup() = default;

    BlockShape block_shape() const;
    MatmulLoop matmul_loop(AiCore& core, Count group) const;
    /// What lies between the passes goes to `core`. By default they are those of the whole list.
    virtual Generator<Pass> passes(AiCore& core, Count group) const { return passes_reading(list, core, group); }
    Generator<OutputBlock> blocks(AiCore& core, Count group) const {
        return blocks_of(passes(core, group), block_shape());
    }

    Soc soc;
    GroupedProblem problem;
    GroupedTiling tiling;
    GroupList list;
    MatmulTensors tensors;
    GroupedScalarWork work;
    bool has_unit_flag = true;
    bool staggers = false;
    std::optional<TensorView> entries;  ///< the list, in a kernel that waits for each line of it that it reads

protected:
    /// A task is one pass over all of k. Every core reads every entry on its way, which `core` is charged for.
    Generator<Pass> passes_reading(const GroupList& groups, AiCore& core, Count group) const;
};

/// Of a cube core that writes each block straight to `tensors.out`. `setup` must outlive it.
Stream direct_product_stream(const ProductSetup& setup, Count group);

}  // namespace cubesim
