find_package(pugixml REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

bulkhead_component(formats USES model
                   HIDES absl::strings absl::time fmt::fmt pugixml::pugixml yaml-cpp ${CSV_LIBRARY}
                   TEST_USES fmt::fmt)

# The data files become string constants, so that the program needs nothing beside it.
set(gpu_models ${PROJECT_SOURCE_DIR}/data/gpu-models.yaml)
set(advisories ${PROJECT_SOURCE_DIR}/data/advisories.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${gpu_models} ${advisories})
file(READ ${gpu_models} GPU_MODELS)
file(READ ${advisories} ADVISORIES)
configure_file(built_in.cc.in built_in.cc @ONLY)
target_sources(formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in.cc)
