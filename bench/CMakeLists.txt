# The programs behind bench/run. They take malloc from libc, so that a preload can replace it.
find_package(Threads REQUIRED)
include(CheckLanguage)
check_language(CXX)

# Without this, the compiler would delete the very calls that are measured.
add_compile_options(-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free)

add_executable(bench-measure measure.c)
add_executable(bench-probe probe.c)
target_link_libraries(bench-probe PRIVATE ${CMAKE_DL_LIBS})
add_executable(bench-workload workloads/main.c workloads/one_thread.c workloads/threads.c
                              workloads/workload.c)
target_link_libraries(bench-workload PRIVATE Threads::Threads)
set(programs bench-measure bench-probe bench-workload)

if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    add_executable(bench-new-delete workloads/new_delete.cpp)
    target_compile_features(bench-new-delete PRIVATE cxx_std_17)
    target_compile_options(bench-new-delete PRIVATE -fsized-deallocation)
    list(APPEND programs bench-new-delete)
endif()

set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(bench-programs DEPENDS ${programs})

add_executable(bench-scaling EXCLUDE_FROM_ALL scaling.c workloads/workload.c)
target_link_libraries(bench-scaling PRIVATE picket_heap Threads::Threads ${CMAKE_DL_LIBS})
