set(core_sources core/fault_text.c core/text.c core/wipe.c)
set(heap_sources
    heap/alloc.c heap/control.c heap/fault.c heap/fit.c heap/free.c heap/inspect.c
    heap/pool.c heap/quarantine.c heap/realloc.c heap/survey.c heap/walker.c)

# All that a build without libc needs, given -ffreestanding and one port such as core/port_bare.c.
set(freestanding_sources ${core_sources} ${heap_sources})
list(TRANSFORM freestanding_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(PICKET_FREESTANDING_SOURCES ${freestanding_sources} PARENT_SCOPE)

if(UNIX)
    list(APPEND core_sources core/port_hosted.c)
    list(APPEND heap_sources
         heap/classic_fixed.c heap/classic_growing.c heap/mapped.c heap/watch_hosted.c)
else()
    list(APPEND core_sources core/port_bare.c)
    add_compile_options(-ffreestanding)
endif()

add_library(picket_core OBJECT ${core_sources})
target_include_directories(picket_core PUBLIC include ${CMAKE_CURRENT_SOURCE_DIR})

add_library(picket_heap STATIC ${heap_sources} $<TARGET_OBJECTS:picket_core>)
add_library(picket::heap ALIAS picket_heap)
set_target_properties(picket_heap PROPERTIES OUTPUT_NAME picket EXPORT_NAME heap)
# As one unit, a build for size keeps one copy of each inline helper.
if(NOT UNIX)
    set_target_properties(picket_heap PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_include_directories(picket_heap
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
