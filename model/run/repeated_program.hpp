#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "model/isa/checked_program.hpp"

namespace cubesim {

/// For whoever computes one program's values many times. After its second run the program keeps its blocks, so a single
/// call keeps no memory. Threads may share it. A copy starts afresh, since its owner may go on to change the program.
class RepeatedProgram {
public:
    RepeatedProgram() = default;
    RepeatedProgram(const RepeatedProgram& /*other*/) noexcept {}
    RepeatedProgram& operator=(const RepeatedProgram& other) noexcept;

    /// `soc` must outlive this, and `generate` must always give the same program.
    void run(const Soc& soc, const std::function<Program()>& generate,
             const std::function<void(const CheckedProgram&)>& execute);

private:
    std::shared_ptr<const CheckedProgram> kept_;
    std::atomic<bool> is_kept_ = false;
    std::atomic<Count> runs_ = 0;
};

}  // namespace cubesim
