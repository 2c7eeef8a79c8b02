# Never built: other projects build these files. This tells clang-tidy and editors their headers.
file(GLOB sources CONFIGURE_DEPENDS */*.c ../package/consumer/*.c
     ${PROJECT_SOURCE_DIR}/examples/firmware/*.c)
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(built_elsewhere PRIVATE ${PROJECT_SOURCE_DIR}/examples/firmware)
target_link_libraries(built_elsewhere PRIVATE picket_script)
