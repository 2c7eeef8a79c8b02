# The region heap on the firmware example's board: its corpora under the model, and its code size.
cmake_minimum_required(VERSION 3.21)
project(cortex-m LANGUAGES C)
enable_testing()

get_filename_component(root ../../.. ABSOLUTE)
add_subdirectory(${root} picket)
include(${root}/examples/firmware/board.cmake)

set(assembly ".section .rodata\n.balign 4\n.global corpus\ncorpus:\n")
foreach(target IN ITEMS ops misuse damage)
    file(GLOB inputs CONFIGURE_DEPENDS ${root}/corpus/heap_${target}/*)
    foreach(input IN LISTS inputs)
        file(SIZE ${input} size)
        file(RELATIVE_PATH name ${root}/corpus ${input})
        string(APPEND assembly ".asciz \"${name}\"\n.4byte ${size}\n.incbin \"${input}\"\n")
    endforeach()
endforeach()
file(CONFIGURE OUTPUT corpus.s CONTENT "${assembly}.byte 0\n")
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/corpus.s PROPERTIES
                            LANGUAGE C COMPILE_OPTIONS "-x;assembler")

file(GLOB script_sources CONFIGURE_DEPENDS ${root}/fuzz/script/*.c)
list(FILTER script_sources EXCLUDE REGEX
     "/(aborts|heap_extremes|hosted|interfaces|malloc_[a-z]*|pages)\\.c$")
add_executable(replay replay.c memory.c ${script_sources} ${CMAKE_CURRENT_BINARY_DIR}/corpus.s)
target_include_directories(replay PRIVATE ${root}/fuzz ${root}/lib)
target_link_libraries(replay PRIVATE board picket::heap gcc)
add_test(NAME corpus COMMAND ${run_on_board} $<TARGET_FILE:replay>)

add_executable(firmware ${root}/examples/firmware/main.c)
target_link_libraries(firmware PRIVATE board picket::heap)
add_test(NAME firmware COMMAND ${run_on_board} $<TARGET_FILE:firmware>)

add_test(NAME size COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/size.sh $<TARGET_FILE:picket_heap>)
set_tests_properties(corpus firmware size PROPERTIES TIMEOUT 300)
