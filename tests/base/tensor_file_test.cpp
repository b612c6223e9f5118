#include "base/files/tensor_file.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/files/safetensors.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string safetensors_bytes(const std::string& header, std::size_t data_bytes) {
    const std::uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + std::string(data_bytes, '\1');
}

TEST(Safetensors, SaysWhatIsWrongWithADamagedHeader) {
    const auto one = [](const std::string& fields) { return R"({"w":{)" + fields + "}}"; };
    const std::string good = R"("dtype":"I8","shape":[2,2],"data_offsets":[0,4])";
    const std::string later = R"("dtype":"I8","shape":[4],"data_offsets":[3,7])";
    const std::vector<std::pair<std::string, const char*>> cases{
        {"abc", "cut short inside its header"},
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
        {"<!DOCTYPE html><html>", "not a safetensors file"},
        {std::string(8, '\xFF') + "{}", "the format allows"},
        {safetensors_bytes(one(good), 4).substr(0, 30), "cut short inside its header"},
        {safetensors_bytes(one(good), 3), "it is cut short: its header describes"},
        {safetensors_bytes(one(good), 5), "but it has"},
        {safetensors_bytes(R"({"w":{"dtype":"I8")", 0), "its header is damaged"},
        {safetensors_bytes(R"({"w":3})", 0), "w has no valid dtype"},
        {safetensors_bytes(R"({"w":[[[[[[]]]]]]})", 0), "too large to describe a tensor"},
        {safetensors_bytes(one(R"("dtype":"I8","shape":[-4],"data_offsets":[0,4])"), 4), "no valid shape"},
        {safetensors_bytes(one(R"("dtype":"I8","shape":[4],"data_offsets":[4,0])"), 4), "no valid data_offsets"},
        {safetensors_bytes(one(R"("dtype":"F32","shape":[4],"data_offsets":[0,4])"), 4), "takes 16 bytes"},
        {safetensors_bytes(one(R"("dtype":"I8","shape":[4294967296,4294967296],"data_offsets":[0,0])"), 0), "takes"},
        {safetensors_bytes(one(good + R"(},"v":{)" + later), 7), "v overlaps"},
        {safetensors_bytes(one(later), 7), "w leaves a gap"},
        {safetensors_bytes(one(good + R"(},"w":{)" + good), 4), "names w twice"},
    };
    for (const auto& [bytes, message] : cases) {
        const std::string_view file = bytes;
        EXPECT_THAT([&] { parse_safetensors_header(file, std::ssize(file)); },
                    ThrowsMessage<InputError>(HasSubstr(message)));
    }
}

TEST(Safetensors, ListsTypesThatItCannotRead) {
    const test::ScratchFolder folder;
    const std::string header = R"({"__metadata__":{"format":"pt"},"b":{"dtype":"F4","shape":[4],"data_offsets":[0,2]},)"
                               R"("a":{"dtype":"F32","shape":[],"data_offsets":[2,6]},)"
                               R"("none":{"dtype":"I8","shape":[0,3],"data_offsets":[2,2]}}  )";
    const std::string file = folder.write("x.safetensors", safetensors_bytes(header, 6));
    EXPECT_EQ(list_safetensors(file).size(), 3);
    EXPECT_EQ(read_tensor_file(file + ":a").tensor.bits(0), 0x01010101);
    EXPECT_THAT([&] { read_tensor_file(file + ":b"); }, ThrowsMessage<InputError>(HasSubstr("b holds F4")));
    EXPECT_THAT([&] { read_tensor_file(file + ":none"); }, ThrowsMessage<InputError>(HasSubstr("is empty")));
    EXPECT_THAT([&] { read_tensor_file(file + ":nine"); }, ThrowsMessage<InputError>(HasSubstr("nine, but none")));
    EXPECT_THAT([&] { read_tensor_file(file); }, ThrowsMessage<InputError>(HasSubstr("x.safetensors:NAME")));
}

TEST(AtbDump, GivesShapeTypeAndLayout) {
    const test::ScratchFolder folder;
    const std::string system_lines = "$Version=1.0\n$Object.Count=1\n$Object.Length=1024\n";
    const std::string values = "\n=\n" + std::string(1021, '\7');
    const auto read = [&](const std::string& lines) {
        return read_tensor_file(folder.write("x.bin", system_lines + lines + "$Object.data=0,1024\n$End=1\n" + values));
    };
    const TensorFile plain = read("format=2\r\ndtype=27\r\ndims=16,32\r\n");
    EXPECT_EQ(plain.kind, TensorFile::Kind::plain);
    EXPECT_EQ(plain.tensor.dtype, DType::bfloat16);
    EXPECT_EQ(plain.tensor.shape, (Shape{16, 32}));
    EXPECT_EQ(plain.tensor.chars(), values);

    const TensorFile blocked = read("format=29\ndtype=2\ndims=1,1,32,32\n");
    EXPECT_EQ(blocked.kind, TensorFile::Kind::blocked);
    EXPECT_EQ(blocked.tensor.shape, (Shape{1, 2, 16, 32}));
}

TEST(AtbDump, SaysWhatIsWrongWithADamagedOne) {
    const test::ScratchFolder folder;
    const std::vector<std::pair<std::string, const char*>> cases{
        {"dtype=2\ndims=2,2\nabcd", "does not end in a line $End=1"},
        {"dtype=2\n$End=1\nabcd", "has no dims"},
        {"dtype=2\ndims=2,2\n$End=1\nabc", "it is cut short"},
        {"dtype=2\ndims=2,2\n$End=1\n", "a header and no values"},
        {"dtype=11\ndims=1\n$End=1\nabcdefgh", "aclDataType 11"},
    };
    for (const auto& [bytes, message] : cases) {
        const std::filesystem::path file = folder.write("x.bin", bytes);
        EXPECT_THAT([&] { read_tensor_file(file); }, ThrowsMessage<InputError>(HasSubstr(message)));
    }
}

}  // namespace
}  // namespace cubesim
