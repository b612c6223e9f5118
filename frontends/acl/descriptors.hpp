// aclTensor, aclTensorList and aclIntArray.
#pragma once

#include <optional>

#include "acl/acl.h"
#include "base/numbers/dtype.hpp"
#include "frontends/acl/boundary.hpp"
#include "kernels/call.hpp"

namespace cubesim::acl {

struct DataType {
    aclDataType code;
    std::string_view name;
    Bytes size;                  ///< 0 if an element is not whole bytes
    std::optional<DType> dtype;  ///< if the matmul ever takes it
};

const DataType& data_type(aclDataType code);

struct Descriptor {
    Shape shape;
    Shape strides;
    Elements offset = 0;
    aclDataType dtype = ACL_DT_UNDEFINED;
    aclFormat format = ACL_FORMAT_ND;  ///< as created; a conversion changes only the storage's
    aclFormat storage_format = ACL_FORMAT_ND;
    Shape storage_shape;
    void* data = nullptr;
    bool is_conversion_target = false;  ///< so its NZ bytes should come from a conversion

    Bytes element_bytes() const { return data_type(dtype).size; }
    bool is_nz() const {
        return storage_format == ACL_FORMAT_FRACTAL_NZ ||
               (storage_format >= ACL_FORMAT_FRACTAL_NZ_C0_16 && storage_format <= ACL_FORMAT_FRACTAL_NZ_C0_8);
    }
    TensorDescription description() const;
};

/// The list owns its tensors: destroying it destroys them. An entry may be null.
using TensorList = std::vector<const aclTensor*>;

Handles<Descriptor>& tensors();
Handles<TensorList>& tensor_lists();
Handles<Shape>& int_arrays();

/// A copy that the caller releases with delete[].
void hand_out(const Shape& values, int64_t** array, uint64_t* size);

}  // namespace cubesim::acl
