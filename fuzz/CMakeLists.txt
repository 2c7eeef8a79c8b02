# Sources that need no libc, by role. The heap viewer also compiles them for WebAssembly.
set(codec_sources bytes.c id_map.c print.c reader.c script.c text.c traces.c words.c)
set(runner_sources calls.c canaries.c damage.c diagnosis.c fault_record.c heap_control.c
                   heap_defences.c heap_forgery.c heap_iteration.c heap_oracles.c heap_placement.c
                   heap_poison.c heap_records.c heap_subject.c model.c pattern.c region.c replay.c
                   runner.c verdict.c)
list(TRANSFORM codec_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/script/)
list(TRANSFORM runner_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/script/)

set(hosted_sources aborts.c choose.c heap_extremes.c hosted.c interfaces.c malloc_defences.c
                   malloc_guards.c malloc_limits.c malloc_oracles.c malloc_records.c
                   malloc_requests.c malloc_subject.c malloc_threads.c mutate.c pages.c)
list(TRANSFORM hosted_sources PREPEND script/)

add_library(picket_script STATIC ${codec_sources} ${runner_sources} ${hosted_sources})
target_include_directories(picket_script PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(picket_script PUBLIC picket_heap PRIVATE picket_malloc_engine)
set_target_properties(picket_script PROPERTIES
                      EXCLUDE_FROM_ALL ON
                      PICKET_FREESTANDING_SOURCES "${codec_sources};${runner_sources}")

add_library(picket_harness OBJECT EXCLUDE_FROM_ALL targets/harness.c)
target_link_libraries(picket_harness PUBLIC picket_script)

# One archive with all that a user's own allocator needs.
find_package(Threads REQUIRED)
add_library(picket_fuzz STATIC targets/custom.c targets/custom_tool.c)
add_library(picket::fuzz ALIAS picket_fuzz)
foreach(part IN ITEMS picket_harness picket_script picket_commands picket_malloc_engine)
    target_sources(picket_fuzz PRIVATE $<TARGET_OBJECTS:${part}>)
    add_dependencies(picket_fuzz ${part})
endforeach()
target_include_directories(picket_fuzz PRIVATE . ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(picket_fuzz PUBLIC picket_heap PRIVATE Threads::Threads)
set_target_properties(picket_fuzz PROPERTIES OUTPUT_NAME picket-fuzz EXPORT_NAME fuzz)
include(AddFuzzer.cmake)

if(NOT PICKET_BUILD_FUZZERS AND NOT PICKET_BUILD_TESTS)
    return()
endif()

# Whoever brings another engine also brings the instrumentation, in the compiler or its flags.
set(PICKET_EXTERNAL_ENGINE "" CACHE STRING "What links the fuzz targets to an engine of your choice")
if(PICKET_EXTERNAL_ENGINE)
    enable_language(CXX)
endif()

# Only the code under test guides the fuzzer. Its comparisons are not traced: the mutator knows the
# operands already, and tracing would make a run four times as slow.
if(PICKET_BUILD_FUZZERS AND NOT PICKET_EXTERNAL_ENGINE)
    set(coverage -fsanitize-coverage=inline-8bit-counters,pc-table)
    foreach(library IN ITEMS picket_core picket_heap picket_malloc_engine)
        target_compile_options(${library} PRIVATE ${coverage})
    endforeach()
    set(valgrind_tap -include ${CMAKE_CURRENT_SOURCE_DIR}/script/valgrind_tap.h)
    set_source_files_properties(${PROJECT_SOURCE_DIR}/lib/heap/watch_hosted.c
                                TARGET_DIRECTORY picket_heap
                                PROPERTIES COMPILE_OPTIONS "${valgrind_tap}")
    set_source_files_properties(script/interfaces.c PROPERTIES COMPILE_OPTIONS ${coverage})
endif()

# With the fuzzers off, a target is a plain program that replays its corpus as a test.
foreach(name IN ITEMS heap_ops heap_misuse heap_damage malloc_ops malloc_misuse script_parse)
    add_executable(${name} targets/${name}.c)
    target_link_libraries(${name} PRIVATE picket_harness)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    if(PICKET_EXTERNAL_ENGINE)
        target_link_libraries(${name} PRIVATE ${PICKET_EXTERNAL_ENGINE})
        set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    elseif(PICKET_BUILD_FUZZERS)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(${name} PRIVATE targets/driver.c)
        set(corpus ${PROJECT_SOURCE_DIR}/corpus/${name})
        if(CMAKE_CROSSCOMPILING_EMULATOR)
            # qemu-user keeps a record of every page that was ever mapped, and some inputs map
            # gigabytes. So each process gets only a few.
            add_test(NAME corpus_${name}
                     COMMAND sh -c [[find "$0" -type f -print0 | xargs -0 -n 8 "$@"]] ${corpus}
                             ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}>)
        else()
            add_test(NAME corpus_${name} COMMAND ${name} ${corpus})
        endif()
        set_tests_properties(corpus_${name} PROPERTIES LABELS corpus TIMEOUT 300)
    endif()
endforeach()

if(PICKET_BUILD_FUZZERS AND NOT PICKET_EXTERNAL_ENGINE)
    target_sources(script_parse PRIVATE ${codec_sources})
    target_compile_options(script_parse PRIVATE -fsanitize=fuzzer-no-link)
    add_subdirectory(mutants)
endif()
