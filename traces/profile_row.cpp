#include "traces/profile_row.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/numbers/nz_layout.hpp"
#include "traces/profile_task.hpp"
#include "traces/profile_tensors.hpp"

namespace cubesim {
namespace {

constexpr std::size_t longest_label = 100;
constexpr double shortest_duration_us = 1e-3;
constexpr double longest_duration_us = 1e12;

/// "a=1;b=2"
std::vector<std::pair<std::string_view, std::string_view>> packed_pairs(std::string_view cell) {
    std::vector<std::pair<std::string_view, std::string_view>> pairs;
    for (const std::string_view item : split(cell, ';')) {
        const std::vector<std::string_view> sides = split(item, '=');
        if (sides.size() == 2) pairs.emplace_back(sides[0], sides[1]);
        if (sides.size() != 2 && !item.empty()) throw InputError("write key=value, not '{:.60}'", item);
    }
    return pairs;
}

/// A stored NZ shape ends in (strips, fractals in a strip, 16, elements in a block), and no real layer's plain one
/// does.
bool has_blocked_shape(const ProfiledTensor& tensor, Elements block_elements) {
    const Shape& shape = tensor.shape;
    return shape.size() >= 4 && rows_of(shape) == fractal_rows && columns_of(shape) == block_elements;
}

/// For a table without formats. The 310P's activations and output are blocked too.
void infer_formats(LaunchDescription& launch) {
    if (launch.inputs.size() < 2 || !has_blocked_shape(launch.inputs[1], data_block_bytes)) return;
    launch.inputs[1].format = Format::nz;
    if (!has_blocked_shape(launch.inputs[0], data_block_bytes)) return;
    launch.inputs[0].format = Format::nz;
    for (ProfiledTensor& output : launch.outputs) {
        if (has_blocked_shape(output, fractal_rows) || has_blocked_shape(output, data_block_bytes))
            output.format = Format::nz;
    }
}

LaunchDescription tensors_of(const CsvRow& row, const ProfileColumns& columns) {
    // A plain table may give all types in one cell, with a remark: "int8;int8->bfloat16 (assumed)".
    std::string_view input_types = row[columns.inputs.dtypes];
    input_types = input_types.substr(0, input_types.find('('));
    std::string_view output_types = row[columns.outputs.dtypes];
    if (const std::size_t arrow = input_types.find("->"); arrow != std::string_view::npos) {
        output_types = input_types.substr(arrow + 2);
        input_types = input_types.substr(0, arrow);
    }
    LaunchDescription launch{
        .inputs = tensors_in(row[columns.inputs.shapes], input_types, row[columns.inputs.formats]),
        .outputs = tensors_in(row[columns.outputs.shapes], output_types, row[columns.outputs.formats])};
    if (std::ranges::all_of(launch.inputs, &Shape::empty, &ProfiledTensor::shape))
        throw InputError("{}", missing_shapes_advice(row));
    if (row[columns.inputs.formats].empty()) {
        infer_formats(launch);
        if (launch.inputs.size() >= 2 && lower_case(row[columns.x2_format]).ends_with("nz"))
            launch.inputs[1].format = Format::nz;
    }
    for (std::size_t index = 0; const CsvRow::Column column : {columns.transpose_x1, columns.transpose_x2}) {
        if (index < launch.inputs.size() && !row[column].empty())
            launch.inputs[index].transposed = parse_flag(row[column], row.header[*column]);
        ++index;
    }
    return launch;
}

}  // namespace

MeasuredCase ProfileRowReader::case_of(const CsvRow& row) const {
    const bool lacks_last_cells = row.cells.size() < row.header.size() && !row.header[row.cells.size()].empty();
    if (lacks_last_cells && columns.is_export()) throw InputError("the row is cut short");
    const bool gives_sizes = !row[columns.m].empty() || (columns.m && !columns.inputs.shapes);
    const auto label = [&](CsvRow::Column column) { return std::string(row[column].substr(0, longest_label)); };
    MeasuredCase measured{.launch = gives_sizes ? LaunchDescription{} : tensors_of(row, columns),
                          .soc = label(columns.soc),
                          .source = label(columns.source),
                          .quality = label(columns.quality),
                          .static_graph = is_compiled_for_its_shape(row[columns.state], row[columns.name])};
    for (const auto& [name, value] : packed_pairs(row[columns.attributes]))
        measured.launch.attributes.emplace(name, value);
    return measured;
}

double ProfileRowReader::duration_us(const CsvRow& row) {
    const double duration = columns.us_per_duration_unit * number(row, row[columns.duration], "the duration");
    if (duration < shortest_duration_us || duration > longest_duration_us)
        throw InputError("the duration must be from {} to {:g} us", shortest_duration_us, longest_duration_us);
    return duration;
}

Tally::CounterValues ProfileRowReader::counters_of(const CsvRow& row) {
    Tally::CounterValues counters;
    const auto read = [&](std::string_view key, std::string_view cell) {
        if (!key.empty() && !cell.empty()) counters.emplace(key, number(row, cell, key));
    };
    for (const auto& [key, column] : columns.counters) read(key, row[column]);
    for (const auto& [name, cell] : packed_pairs(row[columns.packed_counters])) read(counter_named(name), cell);
    return counters;
}

double ProfileRowReader::number(const CsvRow& row, std::string_view cell, std::string_view what) {
    const bool has_comma = cell.find(',') != std::string_view::npos;
    if (has_comma && cell.find('.') != std::string_view::npos)
        throw InputError("{} must be a number without thousands separators, not '{:.60}'", what, cell);
    const double value = has_comma ? parse_number(row.with_decimal_point(cell), what) : parse_number(cell, what);
    if (const std::size_t at = cell.find(has_comma ? ',' : '.'); at != std::string_view::npos) {
        DecimalMark& mark = has_comma ? comma_ : point_;
        if (mark.example.empty()) mark.example = cell;
        if (mark.ambiguous.empty() && cell.size() - at == 4 && at <= 3 && cell.front() != '0') mark.ambiguous = cell;
    }
    return value;
}

void ProfileRowReader::require_one_decimal_mark() const {
    for (const auto& [one, other] : {std::pair{&point_, &comma_}, {&comma_, &point_}}) {
        if (!one->ambiguous.empty() && !other->example.empty())
            throw InputError("it has both {:.30} and {:.30}: save it without thousands separators", one->ambiguous,
                             other->example);
    }
}

}  // namespace cubesim
