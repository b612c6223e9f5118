// The Matmul object and its tiling are not modelled. Many kernels include this file and use neither.
#pragma once

#include "../kernel_operator.h"

namespace matmul {}
