#pragma once

#include <optional>

#include "acl/acl.h"
#include "base/numbers/dtype.hpp"

namespace cubesim::acl {

struct DataType {
    aclDataType code;
    std::string_view name;
    Bytes size;                  ///< 0 if an element is not whole bytes
    std::optional<DType> dtype;  ///< if the matmul ever takes it
};

const DataType& data_type(aclDataType code);

}  // namespace cubesim::acl
