#include "tests/support/grouped.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/walk.hpp"
#include "model/check/hazard_check.hpp"

namespace cubesim::test {
namespace {

namespace gm = grouped_matmul;
using testing::HasSubstr;
using testing::ThrowsMessage;

Platform a3_platform() { return {builtin_soc("910_9382")}; }

Values grouped_values(Elements m, Elements k, Elements n, Count experts, DType out, Elements hint = 0) {
    Values values;
    values.set(gm::m, m).set(gm::k, k).set(gm::n, n).set(gm::experts, experts).set(gm::out_dtype, out);
    values.set(gm::per_token, out != DType::int32).set(gm::tuning_config, Shape{hint});
    return values;
}

GroupedPlan grouped_plan(const Values& values) {
    return {a3_platform(), grouped_matmul_operator().call_from_fields(values)};
}

std::string grouped_tiling_text(const Values& values) {
    const GroupedPlan plan = grouped_plan(values);
    const GroupedTiling& tiling = plan.tiling;
    return fmt::format("{}, {} cores, {}x{}, {}x{} steps, {} wide, {}", tiling.variant.name, tiling.used_cores,
                       tiling.base_m, tiling.base_n, tiling.a_buffers, tiling.step_ka, tiling.task_width,
                       plan.workspace_bytes);
}

TEST(GroupedTiler, GivesTheVendorsTilings) {
    using enum DType;
    const std::vector<std::pair<Values, std::string>> cases{
        {grouped_values(384, 3072, 2048, 32, int32), "cube_fixed, 24 cores, 128x256, 2x4 steps, 256 wide, 16777216"},
        {grouped_values(384, 1024, 3072, 32, bfloat16),
         "mixed_fixed, 24 cores, 128x256, 2x4 steps, 1024 wide, 29360128"},
        {grouped_values(8, 768, 2048, 128, bfloat16), "mixed, 24 cores, 16x256, 2x60 steps, 1024 wide, 18350080"},
        {grouped_values(128, 2048, 1536, 128, bfloat16),
         "mixed_fixed, 24 cores, 128x256, 2x4 steps, 512 wide, 29360128"},
        {grouped_values(32768, 2048, 7168, 16, bfloat16),
         "mixed_fixed, 24 cores, 128x256, 2x4 steps, 256 wide, 29360128"},
        {grouped_values(2, 2048, 1536, 8, float16), "mixed, 12 cores, 16x256, 2x60 steps, 512 wide, 17563648"},
        {grouped_values(2048, 768, 2048, 128, bfloat16, 16),
         "mixed, 24 cores, 128x256, 1x6 steps, 1024 wide, 29360128"},
        {grouped_values(3072, 7168, 4096, 16, bfloat16, 192),
         "mixed_1to2, 24 cores, 256x128, 2x4 steps, 256 wide, 29360128"},
        // Two vector cores have no build with a compiled tiling.
        {grouped_values(4096, 4096, 256, 2, bfloat16, 128),
         "mixed_1to2, 24 cores, 128x256, 2x4 steps, 256 wide, 29360128"},
        // The hint lowers the block after the workspace has been sized.
        {grouped_values(2048, 4096, 2048, 128, bfloat16, 16),
         "mixed, 24 cores, 32x256, 1x32 steps, 1024 wide, 29360128"},
    };
    for (const auto& [values, expected] : cases) EXPECT_EQ(grouped_tiling_text(values), expected);

    Shape steps;
    for (Elements m = 16; m <= 128; m += 16)
        steps.push_back(grouped_plan(grouped_values(m, 64, 64, 2, int32)).tiling.step_ka);
    EXPECT_EQ(steps, (Shape{60, 28, 20, 12, 12, 8, 8, 4}));
}

TEST(GroupedWalk, GoesAlongDiagonalsOnceAGridHasSixRows) {
    const std::vector<GridPlace> start{{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 0}, {5, 1}, {0, 2},
                                       {1, 3}, {2, 0}, {3, 1}, {4, 2}, {5, 3}, {0, 1}};
    for (Count task = 0; task < std::ssize(start); ++task) EXPECT_EQ(place_of_task(task, 6, 4), start[task]) << task;
    EXPECT_EQ(place_of_task(6, 5, 4), (GridPlace{1, 2}));
}

TEST(GroupedWalk, VisitsEveryPlaceOfEveryGridOnce) {
    for (Count rows = 1; rows <= 20; ++rows) {
        for (Count columns = 1; columns <= 20; ++columns) {
            std::vector<int> visits(rows * columns);
            for (Count task = 0; task < rows * columns; ++task) {
                const GridPlace place = place_of_task(task, rows, columns);
                ASSERT_LT(place.column, columns);
                ++visits.at(place.row * columns + place.column);
            }
            ASSERT_THAT(visits, testing::Each(1)) << rows << " x " << columns;
        }
    }
}

TEST(GroupedWalk, NumbersTasksThroughAllGroups) {
    Shape sizes{3, 0, 130, 1};
    sizes.resize(32);
    const GroupedPlan plan =
        grouped_plan(grouped_values(384, 1024, 3072, 32, DType::bfloat16).set(gm::group_sizes, sizes));
    const std::vector<std::pair<Count, Span>> rows_of_three_cores{
        {0, {0, 3}}, {2, {3, 128}}, {2, {131, 2}}, {3, {133, 1}}};
    for (Count core = 0; core < 24; ++core) {
        Count tasks = 0;
        for (const GroupTask& task : tasks_of(plan.list, 3072, plan.tiling, core)) {
            EXPECT_EQ(std::pair(task.expert, task.m), rows_of_three_cores.at(core / 3));
            EXPECT_EQ(task.n, (Span{core % 3 * 1024, 1024}));
            EXPECT_EQ(task.is_only_row, task.expert != 2);
            ++tasks;
        }
        EXPECT_EQ(tasks, core < 12 ? 1 : 0);
    }
}

TEST(GroupList, ThreeSpellingsGiveTheSameGroups) {
    for (const auto& [type, entries] : {std::pair{ListType::totals, Shape{3, 3, 5}},
                                        {ListType::sizes, {3, 0, 2}},
                                        {ListType::pairs, {0, 3, 2, 2, 1, 0}}}) {
        EXPECT_EQ(group_list_entries({3, 0, 2}, type), entries);
        EXPECT_EQ(read_group_list(entries, {.m = 9, .experts = 3, .list_type = type}).rows_by_expert(3),
                  (Shape{3, 0, 2}));
    }
    const GroupList cut = read_group_list({0, 3, 1, 0, 2, 2}, {.m = 9, .experts = 3, .list_type = ListType::pairs});
    EXPECT_EQ(cut.rows(), 3);
    EXPECT_THAT(cut.warning, HasSubstr("groupList[2] has rows that are never computed"));
}

TEST(GroupList, ASingleExpertReadsOnlyTheFirstEntry) {
    for (const auto& [type, entries] : {std::pair{ListType::totals, Shape{3, 7, 1}},
                                        {ListType::sizes, {3, 4, -1}},
                                        {ListType::pairs, {0, 3, 0, 4, 5, 1}}}) {
        const GroupList list = read_group_list(entries, {.m = 9, .experts = 1, .list_type = type});
        EXPECT_EQ(list.rows(), 3);
        EXPECT_EQ(list.warning, "");
    }
}

TEST(GroupList, ABadEntryIsNamed) {
    const std::vector<std::tuple<ListType, Shape, std::string>> cases{
        {ListType::sizes, {3, -1, 2}, "groupList[1] is -1"},
        {ListType::sizes, {3, 3, 4}, "groupList[2] is 4"},
        {ListType::sizes, {3, INT64_MAX, 4}, "groupList[1]"},
        {ListType::totals, {3, 2, 5}, "groupList[1] is 2, below the total of 3"},
        {ListType::totals, {3, INT64_MIN, 5}, "groupList[1]"},
        {ListType::totals, {3, 3, 10}, "groupList[2] is 10"},
        {ListType::pairs, {0, 3, 3, 1, 1, 0}, "groupList[1] is (3, 1)"},
        {ListType::pairs, {-1, 3, 0, 0, 1, 0}, "groupList[0] is (-1, 3)"},
    };
    for (const auto& each : cases) {
        const auto read = [&] {
            read_group_list(std::get<Shape>(each), {.m = 9, .experts = 3, .list_type = std::get<ListType>(each)});
        };
        EXPECT_THAT(read, ThrowsMessage<InputError>(HasSubstr(std::get<std::string>(each))));
    }
}

TEST(GroupedValidation, RefusesByRule) {
    const auto with_tensor = [](const TensorSlot& slot, const std::optional<TensorDescription>& tensor) {
        Call call = grouped_matmul_operator().call_from_fields(grouped_values(8, 64, 96, 4, DType::bfloat16));
        call.tensors.set(slot, tensor);
        return call;
    };
    const auto with = [&](const TensorSlot& slot, const TensorDescription& tensor) {
        return with_tensor(slot, tensor);
    };
    const auto with_attribute = [&](const Field& field, const Value& value) {
        Call call = with_tensor(gm::bias, {});
        call.attributes.set(field.name, value);
        return call;
    };
    using enum DType;
    const std::vector<std::pair<Call, std::string>> cases{
        {with_tensor(gm::x2, {}), "161001"},
        {with_attribute(gm::group_list_type, std::int64_t{3}), "G1:"},
        {with_attribute(gm::group_list_type, std::int64_t{2}), "G1:"},
        {with_attribute(gm::act_type, std::int64_t{3}), "G2:"},
        {grouped_matmul_operator().call_from_fields(grouped_values(8, 0, 96, 4, int32)), "G3:"},
        {with(gm::quant_scale_out, {{8}, float32}), "G4:"},
        {with(gm::out, {{8, 96}, float32}), "G5:"},
        {with(gm::bias, {{4, 96}, float32}), "G5:"},
        {with_tensor(gm::x2_scale, {}), "G6:"},
        {with(gm::x2_scale, {{4, 96}, float32}), "G6:"},
        {with(gm::x2_scale, {{96}, bfloat16}), "G6:"},
        {with(gm::antiquant_scale, {{4, 96}, bfloat16}), "G7:"},
        {with(gm::x1_scale, {{8, 1}, float32}), "G7:"},
        {with(gm::x1, {{8, 64}, int8, Format::nd, {1, 8}}), "G8:"},
        {with_attribute(gm::split_item, std::int64_t{1}), "G8:"},
        {with(gm::x2, {{64, 96}, int8}), "G9:"},
        {with(gm::x2, {{4, 32, 96}, int8}), "G9:"},
        {with(gm::out, {{7, 96}, bfloat16}), "G9:"},
        {grouped_matmul_operator().call_from_fields(grouped_values(8, 65536, 96, 4, int32)), "G10:"},
        {grouped_matmul_operator().call_from_fields(grouped_values(8, 64, 65536, 4, int32)), "G10:"},
        {with(gm::group_list, {{4}, int32}), "G11:"},
        {with(gm::group_list, {{3}, int64}), "G11:"},
        {with(gm::bias, {{96}, int32}), "G12:"},
        {with_attribute(gm::tuning_config, Shape{9}), "G12:"},
        {grouped_matmul_operator().call_from_fields(grouped_values(8, 48, 96, 4, int32).set(gm::transpose_x2, true)),
         "G13:"},
        {with_attribute(gm::group_type, std::int64_t{3}), "G8:"},
        {with(gm::x2, {{4, 64, 96}, bfloat16}), "G5:"},
    };
    for (const auto& each : cases)
        EXPECT_THAT([&] { GroupedPlan(a3_platform(), each.first); }, ThrowsMessage<Refusal>(HasSubstr(each.second)));
    for (const Call& call :
         {with(gm::out, {{8, 96}, int8}), with(gm::bias, {{4, 96}, bfloat16}), with(gm::x1, {{8, 64}, bfloat16}),
          with_attribute(gm::group_type, std::int64_t{2}), with_attribute(gm::act_type, std::int64_t{4}),
          with_attribute(gm::tuning_config, Shape{2, 0, -1})})
        EXPECT_THROW(GroupedPlan(a3_platform(), call), NotModelled);
    EXPECT_NO_THROW(grouped_plan(grouped_values(8, 64, 65536, 4, int32).set(gm::transpose_x2, true)));
}

struct GroupedCase {
    Problem problem;
    std::vector<ExpertRows> groups;
    std::int64_t list_type = 1;
    Elements hint = 0;
    Count cores = 24;
    std::string tile;
};

/// Runs the case under the hazard check on a stream that is set to saturate, and returns the kernel's name.
std::string_view expect_reference_bits(const GroupedCase& one, std::uint64_t seed) {
    const Problem& problem = one.problem;
    const Count experts = std::ssize(one.groups);
    const GroupedInputs inputs(problem, experts, seed, seed % 2 == 0);
    Values values = grouped_values(problem.m, problem.k, problem.n, experts, problem.out_dtype, one.hint);
    values.set(gm::per_token, problem.per_token).set(gm::bias_dtype, problem.bias_dtype);
    values.set(gm::transpose_x2, problem.transpose_x2).set(gm::x2_format, problem.x2_format);
    Call call = grouped_matmul_operator().call_from_fields(values.set(gm::group_list_type, one.list_type));
    call.attributes.set(gm::list_entries, written_as_list(one.groups, one.list_type));
    Platform platform = a3_platform();
    platform.soc.cube_cores = one.cores;
    const GroupedPlan plan(platform, call, parse_settings(one.tile, "tile"));
    SCOPED_TRACE(fmt::format("seed {}: {}, {}", seed, plan.summary().title, plan.tiling.variant.name));
    check_program(plan.soc, plan.program());

    constexpr std::byte untouched{0xA5};
    Blob weight = inputs.stacked(&Inputs::x2);
    if (problem.x2_format == Format::nz) weight = blocked(weight, plan.problem.x2_shape(), {});
    ByName<Blob> blobs{{gm::x1, inputs.rows.x1},
                       {gm::x2, weight},
                       {gm::x2_scale, inputs.stacked(&Inputs::x2_scale)},
                       {gm::x1_scale, inputs.rows.x1_scale},
                       {gm::bias, inputs.stacked(&Inputs::bias)},
                       {gm::out, Blob(plan.use_of(gm::out)->bytes(), untouched)}};
    Tensors tensors;
    for (const auto& [name, blob] : blobs) tensors.set(name, {.bytes = const_cast<Blob&>(blob)});
    plan.compute(tensors, {.overflow = OverflowMode::saturate});
    Blob expected = inputs.output(one.groups);
    expected.resize(blobs[gm::out].size(), untouched);
    EXPECT_TRUE(blobs[gm::out] == expected);
    return plan.tiling.variant.name;
}

/// Few cores make each take many blocks, so that the ring of slots goes round.
GroupedCase random_grouped_case(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&](Elements maximum) { return static_cast<Elements>(random() % (maximum + 1)); };
    const auto one_in = [&](Elements odds) { return up_to(odds - 1) == 0; };
    GroupedCase one{.list_type = static_cast<std::int64_t>(seed % 3), .cores = one_in(2) ? 24 : 1 + up_to(3)};
    Problem& problem = one.problem;
    const Elements tallest = one_in(3) ? 200 : 12;
    for (Count expert = 0, experts = 1 + up_to(4); expert < experts; ++expert)
        problem.m += one.groups.emplace_back(ExpertRows{expert, one_in(4) ? 0 : up_to(tallest)}).rows;
    problem.m += problem.m == 0 || one_in(2) ? 1 + up_to(tallest) : 0;
    if (one.list_type == 2) {
        std::ranges::rotate(one.groups, one.groups.begin() + up_to(std::ssize(one.groups) - 1));
        std::ranges::stable_partition(one.groups, [](const ExpertRows& group) { return group.rows > 0; });
    }
    problem.x2_format = one_in(3) ? Format::nd : Format::nz;
    problem.transpose_x2 = one_in(3);
    const bool is_nz = problem.x2_format == Format::nz;
    const bool is_deep = one_in(3);
    problem.k = round_up(1 + up_to(is_deep ? 1300 : 100), !is_nz ? 1 : problem.transpose_x2 ? 32 : 16);
    problem.n = round_up(1 + up_to(is_deep ? 80 : 700), !is_nz ? 1 : problem.transpose_x2 ? 16 : 32);
    problem.out_dtype = std::array{DType::int32, DType::float16, DType::bfloat16}[up_to(2)];
    problem.x2_scale_dtype = problem.out_dtype == DType::bfloat16 ? DType::bfloat16 : DType::float32;
    problem.per_token = problem.out_dtype != DType::int32 && !one_in(3);
    if (one_in(3)) problem.bias_dtype = DType::int32;
    if (one_in(3)) one.hint = problem.m - up_to(problem.m / 2);
    return one;
}

TEST(GroupedValues, EqualTheReferenceInEveryKernelAndLeaveTheOtherRowsAlone) {
    std::set<std::string_view> kernels;
    for (std::uint64_t seed = 0; seed < 150; ++seed)
        kernels.insert(expect_reference_bits(random_grouped_case(seed), seed));
    EXPECT_THAT(kernels, testing::IsSupersetOf({"cube", "cube_fixed", "mixed", "mixed_fixed", "mixed_1to2"}));
}

TEST(GroupedValues, EqualTheReferenceUnderAnyTilingThatIsAccepted) {
    std::mt19937_64 random(1);
    Count accepted = 0;
    for (std::uint64_t seed = 0; seed < 120; ++seed) {
        GroupedCase one = random_grouped_case(seed);
        one.cores = 24;
        one.tile = fmt::format("used_cores={},base_m={},base_n={},base_k={}", 1 + random() % 4, 16 << random() % 6,
                               32 * (1 + random() % 16), 32 << random() % 3);
        if (seed % 2 == 0)
            one.tile += fmt::format(",step_ka={},step_kb={},a_buffers={}", 1 + random() % 6, 1 + random() % 6,
                                    1 + random() % 2);
        if (seed % 3 == 0) one.tile += fmt::format(",slice_rows={}", 1 + random() % 12);
        SCOPED_TRACE(one.tile);
        try {
            expect_reference_bits(one, seed);
            ++accepted;
        } catch (const ProgramError& error) {
            ADD_FAILURE() << error.what();
        } catch (const InputError& error) {
            EXPECT_THAT(error.what(), testing::AnyOf(HasSubstr("this tiling needs"), HasSubstr("must be")));
        }
    }
    EXPECT_GT(accepted, 30);
}

TEST(GroupedValues, EqualTheReferenceInDiagonalWalksWideTasksAndStaggeredDepths) {
    const auto layer = [](Elements m, Elements k, Elements n) {
        return Problem{.m = m, .k = k, .n = n, .x2_scale_dtype = DType::float32, .per_token = true};
    };
    expect_reference_bits({layer(1200, 16, 544), {{0, 1100}, {1, 90}}}, 1);
    expect_reference_bits({layer(9, 32, 2304), {{0, 2}, {1, 0}, {2, 1}, {3, 5}}}, 3);
    expect_reference_bits({layer(100, 2576, 288), {{0, 2}, {1, 7}, {2, 1}}}, 5);
    expect_reference_bits({.problem = layer(128, 2304, 512), .groups = {{0, 2}, {1, 40}}, .hint = 16, .cores = 2}, 7);
}

}  // namespace
}  // namespace cubesim::test
