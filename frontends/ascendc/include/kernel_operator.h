// cubesim's stand-in for the basic API of Ascend C, on Atlas A2 and A3. `cubesim cc` compiles programs against it.
#pragma once

#ifndef CUBESIM_CC
#error "kernel_operator.h needs cubesim's compiler: build this file with `cubesim cc`"
#endif

#include "ascendc/cores.h"
#include "ascendc/cube.h"
#include "ascendc/flags.h"
#include "ascendc/pipes.h"
#include "ascendc/tensors.h"
#include "ascendc/tiling.h"
#include "ascendc/transfers.h"
#include "ascendc/utilities.h"
#include "ascendc/vector.h"
#include "ascendc/vector_reductions.h"
