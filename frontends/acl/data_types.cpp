#include <algorithm>
#include <array>

#include "base/numbers/floats.hpp"
#include "frontends/acl/descriptors.hpp"

namespace cubesim::acl {
namespace {

constexpr DataType unknown_type{ACL_DT_UNDEFINED, "of a type that cubesim does not know", 0};

constexpr std::array data_types{
    DataType{ACL_INT8, "int8", 1, DType::int8},
    DataType{ACL_INT32, "int32", 4, DType::int32},
    DataType{ACL_INT64, "int64", 8, DType::int64},
    DataType{ACL_UINT64, "uint64", 8, DType::uint64},
    DataType{ACL_FLOAT16, "float16", 2, DType::float16},
    DataType{ACL_BF16, "bfloat16", 2, DType::bfloat16},
    DataType{ACL_FLOAT, "float32", 4, DType::float32},
    DataType{ACL_UINT8, "uint8", 1},
    DataType{ACL_INT16, "int16", 2},
    DataType{ACL_UINT16, "uint16", 2},
    DataType{ACL_UINT32, "uint32", 4},
    DataType{ACL_DOUBLE, "float64", 8},
    DataType{ACL_BOOL, "bool", 1},
    DataType{ACL_COMPLEX32, "complex32", 4},
    DataType{ACL_COMPLEX64, "complex64", 8},
    DataType{ACL_COMPLEX128, "complex128", 16},
    DataType{ACL_INT4, "int4", 0},
    DataType{ACL_UINT1, "uint1", 0},
    DataType{ACL_FLOAT6_E3M2, "float6_e3m2", 0},
    DataType{ACL_FLOAT6_E2M3, "float6_e2m3", 0},
    DataType{ACL_FLOAT4_E2M1, "float4_e2m1", 0},
    DataType{ACL_FLOAT4_E1M2, "float4_e1m2", 0},
    DataType{ACL_HIFLOAT8, "hifloat8", 1},
    DataType{ACL_FLOAT8_E5M2, "float8_e5m2", 1},
    DataType{ACL_FLOAT8_E4M3FN, "float8_e4m3fn", 1},
    DataType{ACL_FLOAT8_E8M0, "float8_e8m0", 1},
};

}  // namespace

const DataType& data_type(aclDataType code) {
    const auto* found = std::ranges::find(data_types, code, &DataType::code);
    return found == data_types.end() ? unknown_type : *found;
}

}  // namespace cubesim::acl

size_t aclDataTypeSize(aclDataType code) {
    // A type of less than a byte counts as one.
    const cubesim::acl::DataType& type = cubesim::acl::data_type(code);
    return type.code == ACL_DT_UNDEFINED ? 0 : std::max<size_t>(type.size, 1);
}

float aclFloat16ToFloat(aclFloat16 value) { return cubesim::Float16::widen(value); }
aclFloat16 aclFloatToFloat16(float value) { return cubesim::Float16::round(value, cubesim::OverflowMode::inf_nan); }
