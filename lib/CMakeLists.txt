# The sources of lib/core, for the engine that links them. The port is chosen below.
set(core_sources core/fault_text.c core/text.c core/wipe.c)
if(UNIX)
    list(APPEND core_sources core/port_hosted.c)
else()
    list(APPEND core_sources core/port_bare.c)
endif()

add_library(picket_core OBJECT ${core_sources})
target_include_directories(picket_core PUBLIC include ${CMAKE_CURRENT_SOURCE_DIR})

install(DIRECTORY include/picket DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
