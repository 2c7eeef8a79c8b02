cmake_minimum_required(VERSION 3.21)
project(firmware LANGUAGES C)

set(PICKET_SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/../.. CACHE PATH "picket's source tree")
add_subdirectory(${PICKET_SOURCE} picket)
include(board.cmake)

add_executable(firmware main.c)
target_link_libraries(firmware PRIVATE board picket::heap)

add_custom_target(run COMMAND ${run_on_board} $<TARGET_FILE:firmware> USES_TERMINAL)
