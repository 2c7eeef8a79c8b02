find_package(Python3 3.10 COMPONENTS Interpreter)
# The benchmark's baseline is glibc.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ stdio.h PICKET_ON_GLIBC)
if(NOT Python3_FOUND OR NOT TARGET bench-programs OR PICKET_SANITIZE OR NOT PICKET_ON_GLIBC)
    return()
endif()

add_library(bench_greedy_peer MODULE greedy_peer.c)
add_executable(bench_own_malloc own_malloc.c greedy_peer.c)
add_dependencies(bench_greedy_peer bench-programs)
add_test(NAME bench_driver
         COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_driver.py
                 $<TARGET_FILE_DIR:bench-measure> $<TARGET_FILE:bench_greedy_peer>
                 $<TARGET_FILE:bench_own_malloc> ${CMOCKA_LIBRARY})
set_tests_properties(bench_driver PROPERTIES LABELS once TIMEOUT 300)
