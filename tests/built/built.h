// Where the build has put what tests run. No test is compiled with that folder's name, so two
// builds share their tests in the compiler's cache.
#pragma once

#include <string>

namespace bulkhead::built {

// `path` is within the build folder.
[[nodiscard]] std::string File(const char* path);

[[nodiscard]] inline std::string Program() { return File("bin/bulkhead"); }
[[nodiscard]] inline std::string Fakes() { return File("fakes"); }
[[nodiscard]] inline std::string CudaProgram() { return File("test/cuda_program"); }

}  // namespace bulkhead::built
