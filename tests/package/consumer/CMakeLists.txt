# A user's project. With -DPICKET_URL it fetches picket, and otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)
enable_testing()

if(PICKET_URL)
    include(FetchContent)
    FetchContent_Declare(picket GIT_REPOSITORY ${PICKET_URL} GIT_TAG main)
    FetchContent_MakeAvailable(picket)
else()
    find_package(picket 0.1 REQUIRED)
endif()

if(NOT TARGET picket::fuzz OR NOT COMMAND picket_add_fuzzer)
    message(FATAL_ERROR "The fuzzing harness is missing")
endif()

add_executable(on_heap on_heap.c)
target_link_libraries(on_heap PRIVATE picket::heap)

add_executable(on_malloc EXCLUDE_FROM_ALL on_malloc.c)
target_link_libraries(on_malloc PRIVATE picket::malloc)
add_executable(on_malloc_static EXCLUDE_FROM_ALL on_malloc.c)
target_link_libraries(on_malloc_static PRIVATE picket::malloc_static)
