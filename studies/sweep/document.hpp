#pragma once

#include "studies/document.hpp"
#include "studies/sweep/sweep.hpp"

namespace cubesim {

Json sweep_document(const Sweep& sweep);

/// The document's `columns` of its rows.
std::string sweep_csv(const Json& document);

}  // namespace cubesim
