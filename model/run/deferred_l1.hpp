// An input cannot change during a program, so L1 need only remember which of its rows a load stands for. Most loads are
// overwritten before any instruction has needed their bytes.
#pragma once

#include <vector>

#include "model/host/host_rows.hpp"
#include "model/units/core_state.hpp"

namespace cubesim {

struct InputLoad {
    Access target;  ///< each of its runs is a strip
    HostRows source;
    bool is_made = false;
};

class DeferredL1 {
public:
    void defer(InputLoad load, CoreState& core);

    /// If there is one, it is where those bytes of the access came from that lie within its target.
    const InputLoad* latest_load_under(const Access& access) const;

    /// Brings up to date the bytes that an instruction is about to touch.
    void prepare(const Access& access, CoreState& core);
    /// Makes every load, and forgets where it came from.
    void settle(CoreState& core);

private:
    Access padded(const InputLoad& load, const Soc& soc) const;
    void note_write(const Access& access);
    void make(std::size_t index, CoreState& core);

    std::vector<InputLoad> loads_;                 ///< oldest first; where two overlap, the later one counts
    Access written_{"", Use::write, in_l1(0), 0};  ///< spans all that the host has written
};

}  // namespace cubesim
