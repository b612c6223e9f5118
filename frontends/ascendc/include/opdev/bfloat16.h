#pragma once

#include "../ascendc/numbers.h"

namespace op {
using bfloat16 = cubesim::ascendc::BFloat16;
}
