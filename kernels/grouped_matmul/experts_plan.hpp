// What the operators share that multiply each run of rows by its own expert's weight.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/grouped_matmul/group_list.hpp"
#include "kernels/grouped_matmul/tiler.hpp"
#include "kernels/operator.hpp"
#include "kernels/toolkit/api/tensor_view.hpp"
#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim {

/// Until a call has the values of its list, its plan has a tiling but no groups.
class ExpertsPlan : public Plan {
public:
    Values fields() const override;
    void convert_inputs_to_nz(Tensors& inputs) const override;

    /// Few rows for each expert in use, so that reading the weights takes most of the time.
    bool is_decode() const;

    /// Adds a region for one of `uses`, if the call has it. The region has only the rows that are in a group, so the
    /// hazard check proves that each of those is written and that no other is touched.
    std::optional<TensorView> place(const TensorSlot& slot, Role role, std::vector<Region>& regions) const;

    /// The rows after the last group may hold anything.
    Leeway leeway_after_groups(const OutputComparison& output) const;

    GroupedProblem problem;
    GroupedTiling tiling;
    Shape entries;  ///< the values of the list
    GroupList list;

protected:
    /// Throws InputError if the list's values are known, and lead outside the tensors.
    ExpertsPlan(const Operator& op, const Soc& chip, const GroupedProblem& validated, const Call& call);

    TensorUse& add_use(const Call& call, const TensorSlot& slot);
    void add_list_use(const Call& call);
    /// Of a GroupedMatmul call: what the API takes, though it is unlikely to be meant.
    void note_oddities(const Call& call);
    /// Of a GroupedMatmul launch.
    LaunchDescription grouped_launch() const;
    /// Of the cube cores' work. Its title ends with the experts.
    Summary product_summary() const;
    /// Adds the fields that our own profiles keep beside the tensors.
    void record_fields(LaunchDescription& launch) const;
    /// x1, x2 and the list, with scales whose product with a sum is about `typical`, and an int4
    /// weight's assist.
    Tensors random_operands(RandomTensors& random, float typical) const;
};

/// The values of a list as a tensor of that shape.
Tensor group_list_tensor(const Shape& entries, const Shape& shape);

}  // namespace cubesim
