find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND OR NOT TARGET picket OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_executable(faulty_allocator faulty_allocator.c faulty_tool.c)
target_link_libraries(faulty_allocator PRIVATE picket_commands)

# add_command_test(NAME [LABEL...]) runs test_NAME.py.
function(add_command_test name)
    add_test(NAME cli_${name}
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(cli_${name} PROPERTIES LABELS "${ARGN}" TIMEOUT 300 ENVIRONMENT
                         "PICKET_BUILD=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endfunction()

foreach(name IN ITEMS usage files replay shrink bench)
    add_command_test(${name})
endforeach()

# These link or preload the libraries, which then must need no sanitizer's runtime.
if(NOT PICKET_SANITIZE AND NOT CMAKE_C_FLAGS MATCHES "profile")
    find_package(Threads REQUIRED)
    add_executable(sample_program sample_program.c)
    target_compile_options(sample_program PRIVATE -g -O0 -fno-builtin)
    target_link_libraries(sample_program PRIVATE Threads::Threads)
    add_executable(merging_allocator faulty_allocator.c faulty_tool.c)
    target_compile_definitions(merging_allocator PRIVATE CLAIMS=PICKET_MERGES)
    target_link_libraries(merging_allocator PRIVATE picket_commands)
    add_command_test(c_tests once)
    add_command_test(programs once)
    add_command_test(scaling slow)
endif()
