#include "tests/support/programs.hpp"

namespace cubesim::test {

Program program_of(const std::vector<std::pair<CoreKind, Code>>& cores, Count groups, Bytes region_bytes) {
    Launch launch{
        "test", groups, {}, [cores](Count /*group*/, std::size_t member) { return stream_of(cores[member].second); }};
    for (const auto& core : cores) launch.members.push_back(core.first);
    const MatrixShape shape{1, 1, region_bytes};
    return {{{"weight", Role::weight, shape},
             {"activation", Role::activation, shape},
             {"workspace", Role::workspace, {1, 1, mib}}},
            {launch}};
}

Stream stream_of(Code code) {
    Batch batch{std::move(code)};
    co_yield batch;
}

Code code_of(Stream stream) {
    Code code;
    for (StreamReader reader(std::move(stream)); reader.peek() != nullptr; reader.advance())
        code.push_back(*reader.peek());
    return code;
}

Code sync(Pipe from, Pipe to) { return {SetFlag{{from, to}}, WaitFlag{{from, to}}}; }

Code joined(const std::vector<Code>& parts) {
    Code code;
    for (const Code& part : parts) code.insert(code.end(), part.begin(), part.end());
    return code;
}

}  // namespace cubesim::test
