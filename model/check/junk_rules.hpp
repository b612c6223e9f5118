// How each instruction passes junk on. `shadow` holds a Taint in place of each byte and of each register.
#pragma once

#include "model/units/units.hpp"

namespace cubesim {

/// Whether it can give junk although every byte that it reads is data: from a register, or as padding.
bool brings_junk(const auto& /*op*/, CoreState& /*shadow*/) { return false; }
bool brings_junk(const Mmad& op, CoreState& shadow);
bool brings_junk(const Fixpipe& op, CoreState& shadow);
bool brings_junk(const L0cToUb& op, CoreState& shadow);
bool brings_junk(const VectorOp& op, CoreState& shadow);
bool brings_junk(const ScalarStore& op, CoreState& shadow);
bool brings_junk(const ScalarOp& op, CoreState& shadow);

/// Moves need no rules of their own: the real units carry the taints. Arithmetic taints its results.
void spread_junk(const auto& move, CoreState& shadow) { execute(move, shadow); }
void spread_junk(const Copy& op, CoreState& shadow);
void spread_junk(const Mmad& op, CoreState& shadow);
void spread_junk(const Fixpipe& op, CoreState& shadow);
void spread_junk(const L0cToUb& op, CoreState& shadow);
void spread_junk(const VectorOp& op, CoreState& shadow);
void spread_junk(const ScalarLoad& op, CoreState& shadow);
void spread_junk(const ScalarStore& op, CoreState& shadow);
void spread_junk(const ScalarOp& op, CoreState& shadow);

}  // namespace cubesim
