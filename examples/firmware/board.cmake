# The target `board`, and the command that runs a program linked with it.
add_library(board OBJECT ${CMAKE_CURRENT_LIST_DIR}/board.c)
target_include_directories(board PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_link_options(board INTERFACE -T${CMAKE_CURRENT_LIST_DIR}/board.ld)

set(run_on_board qemu-system-arm -machine mps2-an385 -display none -monitor none -serial none
                 -semihosting -kernel)
