// aclTensorList.
#pragma once

#include "frontends/acl/descriptors.hpp"

namespace cubesim::acl {

/// The list owns its tensors: destroying it destroys them. An entry may be null.
using TensorList = std::vector<const aclTensor*>;

Handles<TensorList>& tensor_lists();

}  // namespace cubesim::acl
