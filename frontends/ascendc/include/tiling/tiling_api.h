// The Matmul object and its tiling are not modelled. Many kernels include this file and use neither.
#pragma once

#include "platform/platform_ascendc.h"

namespace matmul_tiling {}
