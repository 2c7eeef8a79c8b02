# ci/mutants writes a copy of lib/ for each set, with every mutant behind a switch. Its objects come
# before the archives on the link line, so the true ones are never taken.
set(sources "")
foreach(library IN ITEMS picket_core picket_heap picket_malloc_engine)
    get_target_property(own ${library} SOURCES)
    get_target_property(folder ${library} SOURCE_DIR)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    list(FILTER own INCLUDE REGEX "\\.c$")
    list(TRANSFORM own PREPEND ${folder}/)
    list(APPEND sources ${own})
endforeach()

foreach(set IN ITEMS planted mechanical)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/${set})
    list(TRANSFORM sources PREPEND ${copy}/ OUTPUT_VARIABLE copies)
    set_source_files_properties(${copies} PROPERTIES GENERATED ON)
    set_source_files_properties(${copy}/lib/heap/watch_hosted.c
                                PROPERTIES COMPILE_OPTIONS "${valgrind_tap}")
    add_library(${set}_lib OBJECT EXCLUDE_FROM_ALL ${copies} ../script/interfaces.c)
    target_include_directories(${set}_lib PRIVATE ${copy}/lib ${copy}/lib/include ..)
    target_compile_options(${set}_lib PRIVATE ${coverage} -w -gline-tables-only
                           -include ${CMAKE_CURRENT_SOURCE_DIR}/switch.h)

    add_executable(${set}_fuzzer EXCLUDE_FROM_ALL target.c)
    target_link_libraries(${set}_fuzzer PRIVATE ${set}_lib picket_harness)
    target_link_options(${set}_fuzzer PRIVATE -fsanitize=fuzzer)
    add_executable(${set}_tool EXCLUDE_FROM_ALL tool.c)
    target_link_libraries(${set}_tool PRIVATE ${set}_lib picket_commands)
endforeach()

# Or the compiler would undo a dropped store, by taking the true value for the unset one.
target_compile_options(mechanical_lib PRIVATE -ftrivial-auto-var-init=pattern)
