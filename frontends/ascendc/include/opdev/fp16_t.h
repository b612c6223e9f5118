#pragma once

#include "../ascendc/numbers.h"

namespace op {
using fp16_t = cubesim::ascendc::Half;
}
