#pragma once

#include "studies/document.hpp"

namespace cubesim::cli {

void print_run(const Json& run);
void print_verify(const Json& verify);

}  // namespace cubesim::cli
