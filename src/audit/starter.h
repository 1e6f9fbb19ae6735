// A first policy and a first fleet file, for somebody who has none.
#pragma once

#include <string>

#include "audit/estate.h"

namespace bulkhead::audit {

// YAML with a tenant for each namespace or Unix user that was seen, all in one trust domain. Empty
// if none was.
[[nodiscard]] std::string StarterPolicy(const Estate& estate);

// YAML with each node that has GPUs, as `check`, `place` and `simulate` read it. Empty if none has.
[[nodiscard]] std::string StarterFleet(const Estate& estate);

}  // namespace bulkhead::audit
