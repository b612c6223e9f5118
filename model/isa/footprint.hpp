#pragma once

#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"
