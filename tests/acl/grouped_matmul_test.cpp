#include "aclnnop/aclnn_grouped_matmul.h"
#include "aclnnop/aclnn_grouped_matmul_v2.h"
#include "aclnnop/aclnn_grouped_matmul_v3.h"
#include "aclnnop/aclnn_grouped_matmul_v4.h"
#include "aclnnop/aclnn_grouped_matmul_v5.h"
#include "aclnnop/aclnn_grouped_matmul_weight_nz.h"
#include "tests/acl/device.hpp"
#include "tests/support/grouped.hpp"

namespace cubesim::test {
namespace {

/// A list that owns the tensor's descriptor from here on.
class ListOfOne {
public:
    explicit ListOfOne(DeviceTensor& tensor) : list(aclCreateTensorList(&tensor.tensor, 1)) { tensor.tensor = nullptr; }
    ListOfOne(const ListOfOne&) = delete;
    ~ListOfOne() { EXPECT_EQ(aclDestroyTensorList(list), 0); }

    aclTensorList* list;
};

constexpr std::byte untouched_output{0xA5};

/// Three experts and room for 12 rows.
struct ExpertsOnDevice {
    ExpertsOnDevice(Format format, bool transposed, std::int64_t list_type, Elements out_pitch = 64)
        : inputs({.m = 12,
                  .k = 96,
                  .n = 64,
                  .transpose_x2 = transposed,
                  .x2_format = format,
                  .x2_scale_dtype = DType::float32,
                  .per_token = true,
                  .bias_dtype = DType::int32},
                 3, 1, false),
          list_type(list_type),
          x(inputs.rows.x1, DType::int8, {{12, 96}}),
          weight(stored_weight(), DType::int8, weight_view()),
          bias(inputs.stacked(&Inputs::bias), DType::int32, {{3, 64}}),
          scale(inputs.stacked(&Inputs::x2_scale), DType::float32, {{3, 64}}),
          tokens(inputs.rows.x1_scale, DType::float32, {{12}}),
          groups({}, DType::int64, {list_type == 2 ? Shape{3, 2} : Shape{3}}, 48),
          out(Blob(12 * out_pitch * 2, untouched_output), DType::float16, {{12, 64}, {out_pitch, 1}}) {}

    bool is_nz() const { return inputs.rows.problem.x2_format == Format::nz; }
    Blob stored_weight() const {
        MatrixShape shape = inputs.rows.problem.x2_shape();
        shape.batches = 3;
        return is_nz() ? blocked(inputs.stacked(&Inputs::x2), shape, {}) : inputs.stacked(&Inputs::x2);
    }
    View weight_view() const {
        const bool transposed = inputs.rows.problem.transpose_x2;
        const Shape storage = transposed ? Shape{3, 3, 4, 16, 32} : Shape{3, 2, 6, 16, 32};
        return {{3, 96, 64}, transposed ? Shape{6144, 1, 96} : Shape{}, 0, is_nz() ? storage : Shape{}};
    }

    aclnnStatus plan(const aclTensorList* weights = nullptr, const aclTensorList* offset = nullptr) {
        const auto call = [&](auto first_phase, auto... group_size) {
            return first_phase(x_list.list, weights == nullptr ? weight_list.list : weights, bias_list.list,
                               scale_list.list, offset, nullptr, nullptr, token_list.list, groups.tensor, nullptr,
                               nullptr, nullptr, 3, 0, list_type, 0, nullptr, group_size..., out_list.list, nullptr,
                               nullptr, &planned.size, &planned.executor);
        };
        return is_nz() ? call(aclnnGroupedMatmulWeightNzGetWorkspaceSize, 0)
                       : call(aclnnGroupedMatmulV5GetWorkspaceSize);
    }

    /// The list reaches the device only now, as it does when the operator before has computed it.
    aclnnStatus launch(const std::vector<ExpertRows>& rows) {
        const Blob list = blob_of(written_as_list(rows, list_type));
        EXPECT_EQ(aclrtMemcpy(groups.memory, 48, list.data(), list.size(), ACL_MEMCPY_HOST_TO_DEVICE), 0);
        return planned.launch(is_nz() ? aclnnGroupedMatmulWeightNz : aclnnGroupedMatmulV5);
    }

    Blob expected(const std::vector<ExpertRows>& rows) const {
        Blob bytes = inputs.output(rows);
        bytes.resize(std::size_t{12} * 64 * 2, untouched_output);
        return bytes;
    }

    GroupedInputs inputs;
    std::int64_t list_type;
    DeviceTensor x, weight, bias, scale, tokens, groups, out;
    ListOfOne x_list{x}, weight_list{weight}, bias_list{bias}, scale_list{scale}, token_list{tokens}, out_list{out};
    Planned planned;
};

const std::vector<ExpertRows> seven_rows{{0, 3}, {1, 4}, {2, 0}};

TEST(GroupedApi, BothEntryPointsWriteTheGroupsRowsAndNoOthers) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    for (int kind = 0; kind < 12; ++kind) {
        ExpertsOnDevice call(kind % 2 == 0 ? Format::nz : Format::nd, kind / 2 % 2 == 1, kind / 4);
        ASSERT_EQ(call.plan(), 0) << recent_error();
        ASSERT_EQ(call.launch(seven_rows), 0) << recent_error();
        EXPECT_EQ(call.out.download(), call.expected(seven_rows)) << kind;
    }
}

/// x is 17 in every place, and so splits into ones and -7s. Each expert's weight is its number plus one.
TEST(GroupedApi, AnInt4WeightComesAsInt32OrAsInt4AndItsKernelOverwritesX) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    for (const bool as_int32 : {true, false}) {
        Blob weights(32, std::byte{0x77});  // before the view's offset
        std::vector<float> assists(64, 8 * 64);
        assists.resize(128, 8 * 128);
        for (const int value : {0x11, 0x22}) weights.insert(weights.end(), 2048, static_cast<std::byte>(value));
        DeviceTensor x(Blob(192, std::byte{17}), DType::int8, {{3, 64}});
        DeviceTensor weight(weights, DType::int32, {{2, 64, 8}, {}, 8, {2, 1, 4, 16, 8}});
        if (!as_int32) {
            const Shape view{2, 64, 64};
            const Shape storage{2, 1, 4, 16, 64};
            aclDestroyTensor(
                std::exchange(weight.tensor, aclCreateTensor(view.data(), 3, ACL_INT4, nullptr, 64,
                                                             ACL_FORMAT_FRACTAL_NZ, storage.data(), 5, weight.memory)));
        }
        DeviceTensor bias(blob_of(assists), DType::float32, {{2, 64}});
        DeviceTensor scale(blob_of(std::vector<std::uint64_t>(128, 0x3F800000)), DType::uint64, {{2, 1, 64}});
        DeviceTensor tokens(blob_of(std::vector(3, 0.5F)), DType::float32, {{3, 1}});
        const DeviceTensor groups(blob_of(Shape{1, 1}), DType::int64, {{2}});
        DeviceTensor out(Blob(384), DType::float16, {{3, 64}});
        const ListOfOne xs{x}, stack{weight}, biases{bias}, scales{scale}, token_scales{tokens}, outs{out};
        Planned planned;
        ASSERT_EQ(aclnnGroupedMatmulWeightNzGetWorkspaceSize(
                      xs.list, stack.list, biases.list, scales.list, nullptr, nullptr, nullptr, token_scales.list,
                      groups.tensor, nullptr, nullptr, nullptr, 3, 0, 1, 0, nullptr, 0, outs.list, nullptr, nullptr,
                      &planned.size, &planned.executor),
                  0)
            << recent_error();
        ASSERT_EQ(planned.launch(aclnnGroupedMatmulWeightNz), 0) << recent_error();

        std::vector<aclFloat16> expected(64, aclFloatToFloat16(17 * 32));
        expected.resize(128, aclFloatToFloat16(17 * 64));
        expected.resize(192, 0);
        EXPECT_EQ(out.download(), blob_of(expected));
        Blob left;
        for (const int value : {0x11, 0x99, 0x11, 0x99, 17, 17})
            left.insert(left.end(), 32, static_cast<std::byte>(value));
        EXPECT_EQ(x.download(), left);
    }
}

TEST(GroupedApi, AStridedOutputKeepsItsGapsAndItsUnusedRows) {
    const Session session;
    ExpertsOnDevice call(Format::nz, false, 1, 80);
    ASSERT_EQ(call.plan() + call.launch(seven_rows), 0) << recent_error();
    const Blob dense = call.expected(seven_rows);
    Blob expected(std::size_t{12} * 160, untouched_output);
    for (std::ptrdiff_t row = 0; row < 12; ++row)
        std::copy_n(dense.begin() + row * 128, 128, expected.begin() + row * 160);
    EXPECT_EQ(call.out.download(), expected);
}

TEST(GroupedApi, EachLaunchOfARepeatableExecutorReadsTheListAgain) {
    const Session session;
    ExpertsOnDevice call(Format::nz, false, 1);
    ASSERT_EQ(call.plan() + aclSetAclOpExecutorRepeatable(call.planned.executor), 0);
    ASSERT_EQ(call.launch({{0, 0}, {1, 0}, {2, 0}}), 0);
    EXPECT_EQ(call.out.download(), call.expected({}));
    EXPECT_TRUE(fails(call.launch({{0, 3}, {1, 10}, {2, 0}}), ACLNN_ERR_PARAM_INVALID, {"groupList[1] is 10"}));
    EXPECT_EQ(call.out.download(), call.expected({}));

    const DeviceTensor elsewhere(call.expected({}), DType::float16, {{12, 64}});
    ASSERT_EQ(aclSetDynamicOutputTensorAddr(call.planned.executor, 0, 0, call.out_list.list, elsewhere.memory), 0);
    ASSERT_EQ(call.launch(seven_rows), 0);
    EXPECT_EQ(elsewhere.download(), call.expected(seven_rows));
    EXPECT_EQ(aclDestroyAclOpExecutor(call.planned.executor), 0);
}

TEST(GroupedApi, ListsMayBeLeftOutInSeveralWays) {
    const Session session;
    ExpertsOnDevice call(Format::nd, false, 0);
    const auto list_of = [](const std::vector<Shape>& shapes) {
        std::vector<const aclTensor*> tensors;
        tensors.reserve(shapes.size());
        for (const Shape& shape : shapes) {
            tensors.push_back(shape.empty() ? nullptr
                                            : aclCreateTensor(shape.data(), shape.size(), ACL_INT8, nullptr, 0,
                                                              ACL_FORMAT_ND, nullptr, 0, nullptr));
        }
        return std::unique_ptr<aclTensorList, decltype(&aclDestroyTensorList)>(
            aclCreateTensorList(tensors.data(), tensors.size()), aclDestroyTensorList);
    };
    for (const std::vector<Shape>& absent : {std::vector<Shape>{}, {Shape{}}, {Shape{0}}})
        EXPECT_EQ(call.plan(nullptr, list_of(absent).get()), 0) << recent_error();
    EXPECT_TRUE(fails(call.plan(nullptr, list_of({{3, 64}}).get()), ACLNN_ERR_PARAM_INVALID, {"G7", "offset"}));
    EXPECT_TRUE(fails(call.plan(list_of({}).get()), ACLNN_ERR_PARAM_NULLPTR, {"weight"}));
    EXPECT_TRUE(fails(call.plan(list_of({{96, 64}, {}}).get()), ACLNN_ERR_PARAM_NULLPTR, {"weight"}));
    EXPECT_TRUE(
        fails(call.plan(list_of({{96, 64}, {96, 32}}).get()), ACLNN_ERR_PARAM_INVALID, {"weight[1] is int8 (96, 32)"}));
}

/// The tensors of a call that are the same for all rows, one for each expert.
struct ListedExperts {
    explicit ListedExperts(const ExpertsOnDevice& call)
        : weight(call.stored_weight(), 3, DType::int8, one_of(call.weight_view())),
          bias(call.inputs.stacked(&Inputs::bias), 3, DType::int32, {{64}}),
          scale(call.inputs.stacked(&Inputs::x2_scale), 3, DType::float32, {{64}}) {}

    static View one_of(View stack) {
        for (Shape* shape : {&stack.shape, &stack.strides, &stack.nz_storage}) {
            if (!shape->empty()) shape->erase(shape->begin());
        }
        return stack;
    }

    DeviceList weight, bias, scale;
};

TEST(GroupedApi, V4TakesATensorForEachExpert) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    for (int kind = 0; kind < 4; ++kind) {
        ExpertsOnDevice call(kind % 2 == 0 ? Format::nz : Format::nd, kind / 2 == 1, 1);
        const ListedExperts experts(call);
        EXPECT_TRUE(fails(call.plan(experts.weight.list), ACLNN_ERR_PARAM_INVALID, {"G14", "scale is one of 1"}));
        ASSERT_EQ(aclnnGroupedMatmulV4GetWorkspaceSize(
                      call.x_list.list, experts.weight.list, experts.bias.list, experts.scale.list, nullptr, nullptr,
                      nullptr, call.token_list.list, call.groups.tensor, nullptr, nullptr, nullptr, 3, 0, 1, 0,
                      call.out_list.list, nullptr, nullptr, &call.planned.size, &call.planned.executor),
                  0)
            << recent_error();
        ASSERT_EQ(call.launch(seven_rows), 0) << recent_error();
        EXPECT_EQ(call.out.download(), call.expected(seven_rows)) << kind;
    }
}

TEST(GroupedApi, TheFirstThreeVersionsTakeRunningTotalsAndNoTokenScale) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    const std::vector<ExpertRows> all_rows{{0, 5}, {1, 0}, {2, 7}};
    for (int version = 1; version <= 3; ++version) {
        ExpertsOnDevice call(Format::nd, false, 0);
        call.inputs.rows.problem.per_token = false;
        const ListedExperts experts(call);
        const auto plan = [&](auto first_phase, const aclTensorList* weight, auto list, auto... group_type) {
            return first_phase(call.x_list.list, weight, experts.bias.list, experts.scale.list, nullptr, nullptr,
                               nullptr, list, 3, group_type..., call.out_list.list, &call.planned.size,
                               &call.planned.executor);
        };
        const auto plan_on_host = [&](const Shape& totals) {
            const std::unique_ptr<aclIntArray, decltype(&aclDestroyIntArray)> list(
                aclCreateIntArray(totals.data(), totals.size()), aclDestroyIntArray);
            return version == 1 ? plan(aclnnGroupedMatmulGetWorkspaceSize, experts.weight.list, list.get())
                                : plan(aclnnGroupedMatmulV2GetWorkspaceSize, experts.weight.list, list.get(), 0);
        };
        for (const Shape& bad : {Shape{5, 4, 12}, {5, 5, 11}, {5, 12}})
            EXPECT_TRUE(fails(plan_on_host(bad), ACLNN_ERR_PARAM_INVALID, {"G15"}));
        ASSERT_EQ(version < 3 ? plan_on_host({5, 5, 12})
                              : plan(aclnnGroupedMatmulV3GetWorkspaceSize, experts.weight.list, call.groups.tensor, 0),
                  0)
            << recent_error();
        ASSERT_EQ(call.launch(all_rows), 0) << recent_error();
        EXPECT_EQ(call.out.download(), call.expected(all_rows)) << version;
    }
}

TEST(TensorList, OwnsItsTensors) {
    const Session session;
    const auto new_tensor = [] {
        return aclCreateTensor(nullptr, 0, ACL_INT8, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr);
    };
    const std::array<const aclTensor*, 2> tensors{new_tensor(), new_tensor()};
    aclTensorList* list = aclCreateTensorList(tensors.data(), tensors.size());
    uint64_t size = 0;
    EXPECT_EQ(aclGetTensorListSize(list, &size), 0);
    EXPECT_EQ(size, 2);
    EXPECT_EQ(aclDestroyTensor(tensors[0]), 0);
    EXPECT_TRUE(fails(aclDestroyTensorList(list), ACLNN_ERR_PARAM_INVALID, {"destroyed already"}));
    EXPECT_NE(aclDestroyTensor(tensors[1]), 0);
    EXPECT_NE(aclGetTensorListSize(list, &size), 0);
}

}  // namespace
}  // namespace cubesim::test
