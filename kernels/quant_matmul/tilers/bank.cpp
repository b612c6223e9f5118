#include "kernels/quant_matmul/tilers/bank.hpp"

#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/files/output_files.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

using nlohmann::json;

constexpr Bytes bank_file_limit = 64 * mib;
constexpr std::size_t bank_line_limit = 64 * kib;
constexpr Count largest_plan_value = 65535;
constexpr std::string_view operator_name = "QuantBatchMatmulV3";

constexpr std::array<std::pair<const char*, Count TilerPlan::*>, 14> plan_fields{{
    {"batch_dim", &TilerPlan::batch_dim},
    {"m_dim", &TilerPlan::m_dim},
    {"n_dim", &TilerPlan::n_dim},
    {"k_dim", &TilerPlan::k_dim},
    {"m_l0", &TilerPlan::m_l0},
    {"n_l0", &TilerPlan::n_l0},
    {"k_l0", &TilerPlan::k_l0},
    {"k_al1", &TilerPlan::k_al1},
    {"k_bl1", &TilerPlan::k_bl1},
    {"m_al1", &TilerPlan::m_al1},
    {"n_bl1", &TilerPlan::n_bl1},
    {"db_al1", &TilerPlan::db_al1},
    {"db_bl1", &TilerPlan::db_bl1},
    {"db_l0c", &TilerPlan::db_l0c},
}};

/// An entry's info_dict: everything that it is matched on.
json describe_case(const TilerCase& problem) {
    const auto format_code = [](Format format) { return format == Format::nz ? 29 : 2; };
    // No shipped entry has bfloat16, which is taken to be looked up as float16.
    const int out_code = is_float(problem.out_dtype) ? 1 : problem.out_dtype == DType::int8 ? 2 : 3;
    json info{
        {"m", round_up(problem.m, fractal_rows)},
        {"m_align_flag", problem.m % fractal_rows == 0},
        {"k", round_up(problem.k, int8_depth)},
        {"k_align_flag", problem.k % int8_depth == 0},
        {"n", round_up(problem.n, fractal_rows)},
        {"n_align_flag", problem.n % fractal_rows == 0},
        {"a_dtype", 2},
        {"b_dtype", 2},
        {"out_dtype", out_code},
        {"a_format", format_code(problem.x1_format)},
        {"b_format", format_code(problem.x2_format)},
        {"out_format", format_code(Format::nd)},
        {"trans_a_flag", problem.transpose_x1},
        {"trans_b_flag", problem.transpose_x2},
        {"bias_flag", problem.int32_bias()},
        {"reserved_bool", problem.per_channel},
        {"aub_double_num", 1.0},
        {"bub_double_num", 1.0},
        {"l1_fused_num", 0.0},
        {"fused_double_operand_num", 0.0},
    };
    for (int index = 1; index <= 6; ++index) info[fmt::format("reserved_params{}", index)] = 0;
    for (auto [operand, batch] : {std::pair{'a', problem.x1_batch}, {'b', problem.x2_batch}}) {
        batch.insert(batch.begin(), 4 - batch.size(), 1);
        for (int axis = 0; axis < 4; ++axis) info[fmt::format("batch_{}{}", operand, axis + 1)] = batch[axis];
    }
    return info;
}

std::int64_t whole_number(const json& object, const std::string& field, Count lowest, Count highest) {
    const json& value = object.at(field);
    const double number = value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>();
    if (number < lowest || number > highest || number != std::floor(number)) {
        throw InputError("{} must be a whole number from {} to {}, not {}", field, lowest, highest, number);
    }
    return static_cast<std::int64_t>(number);
}

std::vector<std::int64_t> key_of(const json& info) {
    static const json fields = describe_case(TilerCase({}, {}));
    std::vector<std::int64_t> key;
    for (const auto& field : fields.items()) key.push_back(whole_number(info, field.key(), 0, 1LL << 53));
    return key;
}

/// The vendor's hash is not published, so an entry with this one is ours.
std::uint32_t our_id_of(const json& info) { return static_cast<std::uint32_t>(std::hash<json>{}(info)); }

using Folders = std::vector<std::filesystem::path>;

std::optional<std::filesystem::path> environment_path(const char* variable) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

/// The first variable that is set decides. CANN's C++ loader and its Python one look in different folders of $HOME.
Folders custom_bank_folders() {
    if (const auto root = environment_path("TUNE_BANK_PATH")) return {*root};
    if (const auto cache = environment_path("ASCEND_CACHE_PATH")) return {*cache / "aoe_data"};
    if (const auto home = environment_path("HOME"))
        return {*home / "Ascend/cann/data/aoe/custom/op", *home / "Ascend/latest/data/aoe/custom/op"};
    return {};
}

/// The banks of the ops-nn package come first. Its folder may lie beside that of the operators, or in it.
Folders built_in_bank_folders() {
    Folders operator_roots;
    if (const auto opp = environment_path("ASCEND_OPP_PATH")) operator_roots.push_back(*opp);
    if (const auto home = environment_path("ASCEND_HOME_PATH")) operator_roots.push_back(*home / "opp");
    Folders folders;
    for (const char* package : {"../ops_nn", "ops_nn", "."}) {
        for (const std::filesystem::path& root : operator_roots)
            folders.push_back((root / package / "built-in/data/op").lexically_normal());
    }
    return folders;
}

}  // namespace

void Bank::add_file(const std::filesystem::path& path) {
    add_text(read_text_file(path, bank_file_limit), path.string());
}

void Bank::add_text(std::string_view text, std::string_view origin) {
    for (Count number = 1; !text.empty(); ++number) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        if (trimmed(line).empty()) continue;
        try {
            if (line.size() > bank_line_limit) throw InputError("longer than {} bytes", bank_line_limit);
            const json entry = json::parse(line);
            if (entry.at("op").get<std::string>() != operator_name) throw InputError("its op is not {}", operator_name);
            TilerPlan plan;
            for (const auto& [name, field] : plan_fields) {
                const Count highest = std::string_view(name).starts_with("db_") ? 2 : largest_plan_value;
                plan.*field = whole_number(entry.at("knowledge"), name, 1, highest);
            }
            const json id = entry.value("id", json());
            plans_.emplace(key_of(entry.at("info_dict")),
                           Entry{plan, id.is_number() ? std::optional(id.get<double>()) : std::nullopt});
        } catch (const std::exception& error) {
            throw InputError("{}: line {} is not a knowledge bank entry (one JSON object a line): {}", origin, number,
                             error.what());
        }
    }
}

void Bank::add(const TilerCase& problem, const TilerPlan& plan) {
    plans_.emplace(key_of(describe_case(problem)), Entry{plan, std::nullopt});
}

std::optional<TilerPlan> Bank::find(const TilerCase& problem) const {
    if (plans_.empty()) return std::nullopt;
    const auto entry = plans_.find(key_of(describe_case(problem)));
    return entry == plans_.end() ? std::nullopt : std::optional(entry->second.plan);
}

bool Bank::has_our_entry(const TilerCase& problem) const {
    const json info = describe_case(problem);
    const auto entry = plans_.find(key_of(info));
    return entry != plans_.end() && entry->second.id == our_id_of(info);
}

std::string bank_entry(const TilerCase& problem, const TilerPlan& plan) {
    json knowledge;
    for (const auto& [name, field] : plan_fields) knowledge[name] = plan.*field;
    // The loader expects these too, though they never reach this kernel.
    for (const char* name :
         {"batch_aub", "batch_bub", "batch_cub", "batch_l0", "k_aub", "k_bub", "m_aub", "n_bub", "n_cub"})
        knowledge[name] = 1;
    for (const char* name : {"db_aub", "db_bub", "db_cub", "db_l0a", "db_l0b"}) knowledge[name] = 2;
    const json info = describe_case(problem);
    const std::uint32_t id = our_id_of(info);
    return json{{"id", id}, {"info_dict", info}, {"knowledge", knowledge}, {"op", operator_name}, {"version", 0}}
               .dump() +
           "\n";
}

void add_to_bank(const std::filesystem::path& path, const std::vector<std::string>& entries) {
    const auto key_of_line = [](std::string_view line) { return key_of(json::parse(line).at("info_dict")); };
    update_file(path, bank_file_limit, [&](const std::string& old_text) {
        Bank().add_text(old_text, path.string());
        std::set<std::vector<std::int64_t>> replaced;
        std::string added;
        for (const std::string& entry : entries) {
            if (replaced.insert(key_of_line(entry)).second) added += entry;
        }
        std::string kept;
        for (const std::string_view line : split(old_text, '\n')) {
            if (!trimmed(line).empty() && !replaced.contains(key_of_line(line))) kept.append(line).append("\n");
        }
        return kept + added;
    });
}

std::string bank_file_name(const Soc& soc) {
    return fmt::format("{}_{}_AiCore_{}_runtime_kb.json", soc.base, soc.cube_cores, operator_name);
}

void Bank::add_installed(const Soc& soc) {
    std::set<std::filesystem::path> seen;
    for (const Folders& folders : {custom_bank_folders(), built_in_bank_folders()}) {
        for (const std::filesystem::path& folder : folders) {
            const std::filesystem::path file = folder / soc.base / "unified_bank" / bank_file_name(soc);
            if (std::error_code absent; seen.insert(file).second && std::filesystem::exists(file, absent))
                add_file(file);
        }
    }
}

}  // namespace cubesim
