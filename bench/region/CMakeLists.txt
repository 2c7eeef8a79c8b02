add_executable(bench-traces contender.c main.c measure.c trace.c)
target_link_libraries(bench-traces PRIVATE picket::heap picket_script m ${CMAKE_DL_LIBS})
