#include "model/run/repeated_program.hpp"

#include "model/run/fusion/fused_block.hpp"

namespace cubesim {
namespace {

/// For all programs of the process. Each may take a sixteenth of what is left, so short ones, which gain most, fit
/// last.
std::atomic<Bytes> room_for_blocks = 64 * mib;

struct OwnedProgram {
    OwnedProgram(const Soc& soc, Program generated)
        : program(std::move(generated)), checked(soc, program, FusedBlock::analyse) {}
    ~OwnedProgram() { room_for_blocks += bytes; }

    Program program;
    CheckedProgram checked;
    Bytes bytes = 0;
};

}  // namespace

RepeatedProgram& RepeatedProgram::operator=(const RepeatedProgram& other) noexcept {
    if (this == &other) return *this;
    is_kept_ = false;
    runs_ = 0;
    return *this;
}

void RepeatedProgram::run(const Soc& soc, const std::function<Program()>& generate,
                          const std::function<void(const CheckedProgram&)>& execute) {
    if (is_kept_) return execute(*kept_);
    const auto owned = std::make_shared<OwnedProgram>(soc, generate());
    execute(owned->checked);
    if (++runs_ != 2) return;
    owned->bytes = owned->checked.keep_for_values(room_for_blocks / 16);
    if (owned->bytes == 0) return;
    FusedBlock::note_all_blocks(owned->checked);
    room_for_blocks -= owned->bytes;
    kept_ = {owned, &owned->checked};
    is_kept_ = true;
}

}  // namespace cubesim
