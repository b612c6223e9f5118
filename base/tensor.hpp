#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/numbers/elements.hpp"
#include "base/shape.hpp"

namespace cubesim {

/// Throws InputError if this process could never have so many.
void require_host_memory(Bytes bytes);

/// Dense row-major elements. Copies share them, and only whoever allocated a tensor writes to it.
struct Tensor {
    Shape shape;
    DType dtype = DType::int8;
    std::span<std::byte> bytes;
    std::shared_ptr<const void> owner;  ///< null if the bytes are borrowed
    Format format = Format::nd;  ///< as NZ, the bytes are the blocks of a tensor of that shape, with their padding
    /// A list of tensors stands for their stack, without a copy. These are their bytes, and `bytes` is the first.
    std::vector<const std::byte*> members;

    /// Uninitialised. Throws InputError if the host has not that much memory.
    static Tensor allocate(Shape shape, DType dtype);

    /// The tensors must be alike, and outlive the list.
    static Tensor list_of(std::span<const Tensor> tensors);

    explicit operator bool() const { return !bytes.empty(); }
    Bytes total_bytes() const { return std::ssize(bytes) * (members.empty() ? 1 : std::ssize(members)); }
    Elements size() const { return elements_in(std::ssize(bytes), dtype); }
    std::uint64_t bits(Elements index) const { return load_bits(dtype, bytes.data(), index); }
    float as_float(Elements index) const { return load_float(dtype, bytes.data(), index); }
    std::vector<float> floats() const;
    std::vector<std::int64_t> integers() const;  ///< of an int64 tensor
    std::string_view chars() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

/// For a shape that a file claims: throws InputError unless it is not empty and the bytes fill it exactly.
void require_filled(const Tensor& tensor);

/// The elements of a view of `shape`, whose strides are in elements, from a dense array or into one.
void gather_strided(std::byte* dense, const std::byte* view, const Shape& shape, const Shape& strides, Bytes element);
void scatter_strided(std::byte* view, const std::byte* dense, const Shape& shape, const Shape& strides, Bytes element);

Shape dense_strides(const Shape& shape);

}  // namespace cubesim
