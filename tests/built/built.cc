#include "tests/built/built.h"

namespace bulkhead::built {

std::string File(const char* path) { return std::string(BULKHEAD_BUILD_DIR "/") + path; }

}  // namespace bulkhead::built
