if(UNIX)
    add_library(picket_core OBJECT
        core/fault_text.c core/port_hosted.c core/text.c core/wipe_hosted.c)
    target_include_directories(picket_core PUBLIC include ${CMAKE_CURRENT_SOURCE_DIR})
    add_library(picket_heap STATIC $<TARGET_OBJECTS:picket_core>
        heap/alloc.c heap/classic_fixed.c heap/classic_growing.c heap/control.c heap/fault.c
        heap/fit.c heap/free.c heap/inspect.c heap/mapped.c heap/pool.c heap/quarantine.c
        heap/realloc.c heap/survey.c heap/walker.c heap/watch_hosted.c)
    # Packing two counters into a vector costs more than adding to each.
    target_compile_options(picket_heap PRIVATE -fno-tree-slp-vectorize)
    # Aligned code is worth about 1% on real traces.
    foreach(target IN ITEMS picket_core picket_heap)
        target_compile_options(${target} PRIVATE
                               "$<$<CONFIG:Release>:-falign-functions=64;-falign-loops=32>")
    endforeach()
else()
    add_library(picket_heap STATIC picket_bare.c)
    target_compile_options(picket_heap PRIVATE -ffreestanding -ffunction-sections -fdata-sections)
endif()

add_library(picket::heap ALIAS picket_heap)
set_target_properties(picket_heap PROPERTIES OUTPUT_NAME picket EXPORT_NAME heap)
target_include_directories(picket_heap
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
