# Reads what a real Slurm printed: the copy in slurm/, or the folder in BULKHEAD_SLURM_CAPTURE.
# capture_slurm.sh makes a fresh one.
bulkhead_test(import_command_test SOURCES ../cli/program.cc import_command_test.cc
              USES absl::strings nlohmann_json::nlohmann_json)
add_dependencies(import_command_test bulkhead)
