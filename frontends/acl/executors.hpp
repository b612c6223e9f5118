// The two phases of every operator: the first validates and plans, and the second carries the plan out.
#pragma once

#include "device/launch.hpp"
#include "frontends/acl/descriptors.hpp"

namespace cubesim::acl {

using In = const aclTensor*;

/// A tensor as an executor holds it: the view that the first phase saw, at whatever address it has when launched.
struct TensorArgument {
    TensorSlot slot;
    std::shared_ptr<Descriptor> callers;  ///< null for an absent tensor
    Descriptor view;
    std::optional<std::size_t> place;  ///< in a list that stands for a stack; such arguments follow one another
};

struct Executor : PreparedCall {
    std::vector<TensorArgument> arguments;  ///< in the order of the C function's parameters
    bool repeatable = false;

    /// Slots that are one parameter of the C function, such as a tensor that is changed in place, have one argument.
    const TensorArgument& argument(const TensorSlot& slot) const;
};

struct GivenTensor {
    TensorSlot slot;
    In handle;
    std::vector<In> members;  ///< in place of the handle: a list that stands for their stack
};

using List = const aclTensorList*;

/// Nothing if the list is null or empty, or starts with a null. Refuses any other null.
std::vector<In> tensors_in(const TensorSlot& slot, List list);
/// Of a list that may have only one.
GivenTensor sole_tensor(const TensorSlot& slot, List list);

/// `given` has every tensor parameter of the C function, in order, whether it is null or not.
Executor plan_call(const Operator& op, const std::vector<GivenTensor>& given, Values attributes = {});

aclnnStatus first_phase(const char* function, uint64_t* workspace_size, aclOpExecutor** executor,
                        const std::function<Executor()>& plan);

aclnnStatus second_phase(const char* function, void* workspace, uint64_t workspace_size, aclOpExecutor* executor,
                         aclrtStream stream);

}  // namespace cubesim::acl

/// Defines an operator's second phase, which is the same for all.
#define CUBESIM_SECOND_PHASE(name)                                                                  \
    aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) { \
        return cubesim::acl::second_phase(__func__, workspace, size, executor, stream);             \
    }
