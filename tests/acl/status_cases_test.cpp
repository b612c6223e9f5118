// The vendor's own API tests, through the C API.
#include <sstream>

#include "base/text.hpp"
#include "tests/acl/device.hpp"
#include "tests/support/golden_answers.hpp"

namespace cubesim::test {
namespace {

class StatusCase {
public:
    explicit StatusCase(const Row& row) : row_(row) {}
    ~StatusCase() { std::ranges::for_each(tensors_, aclDestroyTensor); }

    aclnnStatus status() {
        const std::string api = row_.at("api").substr(5);
        if (api == "TransMatmulWeight") return aclnnTransMatmulWeightGetWorkspaceSize(tensor("x2"), &size_, &executor_);
        if (api == "CalculateMatmulWeightSizeV2") return weight_size();
        if (api == "TransQuantParam") return pack_on_host();
        if (api == "TransQuantParamV2")
            return aclnnTransQuantParamV2GetWorkspaceSize(tensor("x2_scale"), tensor("x2_offset"), tensor("out"),
                                                          &size_, &executor_);
        if (api == "TransQuantParamV3")
            return aclnnTransQuantParamV3GetWorkspaceSize(tensor("x2_scale"), tensor("x2_offset"),
                                                          std::stoi(noted("roundMode")), tensor("out"), &size_,
                                                          &executor_);
        const bool flip_x1 = row_.at("transpose_x1") == "1";
        const bool flip_x2 = row_.at("transpose_x2") == "1";
        if (api == "QuantMatmulV3") {
            return aclnnQuantMatmulV3GetWorkspaceSize(tensor("x1"), tensor("x2"), tensor("x2_scale"),
                                                      tensor("x2_offset"), tensor("bias"), flip_x1, flip_x2,
                                                      tensor("out"), &size_, &executor_);
        }
        if (api == "QuantMatmulV4") {
            return aclnnQuantMatmulV4GetWorkspaceSize(tensor("x1"), tensor("x2"), tensor("x2_scale"),
                                                      tensor("x2_offset"), tensor("x1_scale"), tensor("bias"), flip_x1,
                                                      flip_x2, tensor("out"), &size_, &executor_);
        }
        return (api == "QuantMatmulV5" ? aclnnQuantMatmulV5GetWorkspaceSize : aclnnQuantMatmulWeightNzGetWorkspaceSize)(
            tensor("x1"), tensor("x2"), tensor("x1_scale"), tensor("x2_scale"), tensor("y_scale"), tensor("x1_offset"),
            tensor("x2_offset"), tensor("y_offset"), tensor("bias"), flip_x1, flip_x2,
            std::stoll("0" + row_.at("group_size")), tensor("out"), &size_, &executor_);
    }

private:
    std::string cell(const std::string& column) const { return row_.contains(column) ? row_.at(column) : ""; }

    /// From a note such as "a=1 2; b=null".
    std::string noted(const std::string& key) const {
        for (const std::string_view item : split(row_.at("note"), ';')) {
            if (item.starts_with(key + "=")) return std::string(item.substr(key.size() + 1));
        }
        return "";
    }

    template <class Number>
    static std::vector<Number> numbers_in(std::string text) {
        std::ranges::replace(text, 'x', ' ');
        std::istringstream stream(text);
        return {std::istream_iterator<Number>(stream), {}};
    }

    aclTensor* tensor(const std::string& name) {
        if (cell(name + "_shape").empty()) return nullptr;
        const Shape shape = numbers_in<Elements>(cell(name + "_shape"));
        const Shape strides = numbers_in<Elements>(cell(name + "_strides"));
        const Shape storage =
            cell(name + "_storage_shape").empty() ? shape : numbers_in<Elements>(cell(name + "_storage_shape"));
        const bool noted_nz =
            name == "x2_scale" && row_.at("note").find("scale format is FRACTAL_NZ") != std::string::npos;
        const std::string format = noted_nz ? "FRACTAL_NZ" : cell(name + "_format");
        const aclFormat code = format == "FRACTAL_NZ"         ? ACL_FORMAT_FRACTAL_NZ
                               : format == "FRACTAL_NZ_C0_32" ? ACL_FORMAT_FRACTAL_NZ_C0_32
                                                              : ACL_FORMAT_ND;
        return tensors_.emplace_back(aclCreateTensor(shape.data(), shape.size(),
                                                     acl_type(parse_dtype(cell(name + "_dtype"))),
                                                     strides.size() == shape.size() ? strides.data() : nullptr, 0, code,
                                                     storage.data(), storage.size(), nullptr));
    }

    aclnnStatus weight_size() {
        const Shape shape = numbers_in<Elements>(cell("x2_shape"));
        aclIntArray* array = shape.empty() ? nullptr : aclCreateIntArray(shape.data(), shape.size());
        const aclnnStatus result = aclnnCalculateMatmulWeightSizeV2(
            array, acl_type(parse_dtype(cell("x2_dtype"))), noted("weightTensorSize") == "null" ? nullptr : &size_);
        aclDestroyIntArray(array);
        return result;
    }

    aclnnStatus pack_on_host() {
        const std::vector<float> scales = numbers_in<float>(noted("scaleArray"));
        const std::vector<float> offsets = numbers_in<float>(noted("offsetArray"));
        uint64_t* words = nullptr;
        const aclnnStatus result = aclnnTransQuantParam(scales.data(), std::stoi(noted("scaleSize")), offsets.data(),
                                                        std::stoi(noted("offsetSize")), &words, &size_);
        EXPECT_EQ(std::vector(words, words + size_), numbers_in<uint64_t>(noted("result")));
        std::free(words);
        return result;
    }

    const Row& row_;
    std::vector<aclTensor*> tensors_;
    uint64_t size_ = 0;
    aclOpExecutor* executor_ = nullptr;
};

aclnnStatus status_for(const Row& row) {
    const Session session({{"SOC", row.at("soc")}, {"ALLOW_CANN9", "1"}});
    recent_error();
    return StatusCase(row).status();
}

TEST(AclStatuses, EveryCaseOfTheVendorsGetsItsStatus) {
    SKIP_WITHOUT_REFERENCE("data/status_cases.csv");
    const std::vector<Row> rows = reference_table("data/status_cases.csv");
    for (const Row& row : rows) {
        const std::string& expected = row.at("expected_status");
        EXPECT_EQ(status_for(row), expected == "late_failure" ? 561103 : std::stoi(expected))
            << row.at("id") << " " << row.at("reason") << ": " << recent_error();
    }
    EXPECT_EQ(rows.size(), 174U);
}

TEST(GoldenAnswers, TheStatusesOfTheVendorsCases) {
    const auto keep_only_arguments = [](Row& row) {
        for (const char* column : {"expected_status", "rule", "reason", "vendor_status", "vendor_asserts"})
            row[column] = "";
        std::string& note = row.at("note");
        if (note.find('=') == std::string::npos && !note.starts_with("scale format")) note.clear();
        return note.find("result=") == std::string::npos;
    };
    expect_golden_answers(
        {.table = "data/status_cases.csv", .last_column = "note", .first_column = "api", .admit = keep_only_arguments},
        [](const Row& row) { return Row{{"status", std::to_string(status_for(row))}}; });
}

}  // namespace
}  // namespace cubesim::test
