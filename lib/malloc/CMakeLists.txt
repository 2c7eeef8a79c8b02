find_package(Threads REQUIRED)

# The allocator as an instance: no global state and none of libc's names.
set(engine_sources
    calls.c check.c huge.c inspect.c instance.c iterate.c kept.c large.c lock.c mapping.c
    placement.c pool.c queue.c races.c range.c recheck.c slab.c slot.c system_pages.c
    paths/lanes_16.c paths/lanes_32.c paths/lanes_64.c)
add_library(picket_malloc_engine STATIC ${engine_sources})
target_link_libraries(picket_malloc_engine PUBLIC picket_core Threads::Threads)

# The process's one instance, behind libc's and C++'s names.
set(process_sources
    libc/cxx.c libc/dispatch.c libc/entry.c libc/options.c libc/process.c libc/redirect.c
    libc/statistics.c libc/threads.c report/history.c report/hold.c report/leaks.c report/report.c
    report/stack.c report/trace.c report/trap.c)
add_library(picket_malloc_objects OBJECT ${engine_sources} ${process_sources})
target_link_libraries(picket_malloc_objects PRIVATE picket_core)
# Exceptions pass through operator new. A compiler must not turn calloc's body into a call of calloc.
target_compile_options(picket_malloc_objects PRIVATE
                       -fasynchronous-unwind-tables -fno-plt -fno-builtin-malloc -fno-builtin-calloc)

# -O3 adds half again to the code, and every process pays to map it.
target_compile_options(picket_malloc_objects PRIVATE $<$<CONFIG:Release>:-O2>)

set(objects $<TARGET_OBJECTS:picket_malloc_objects> $<TARGET_OBJECTS:picket_core>)
add_library(picket_malloc_shared SHARED libc/cxx_shared.c ${objects})
add_library(picket_malloc_static STATIC libc/cxx_archive.c ${objects})
add_library(picket::malloc ALIAS picket_malloc_shared)
add_library(picket::malloc_static ALIAS picket_malloc_static)
foreach(library IN ITEMS picket_malloc_shared picket_malloc_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME picket-malloc)
    target_include_directories(${library}
        PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>
               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
        PRIVATE ${PROJECT_SOURCE_DIR}/lib)
    target_compile_options(${library} PRIVATE -fasynchronous-unwind-tables)
    target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()
set_target_properties(picket_malloc_static PROPERTIES EXPORT_NAME malloc_static)
set_target_properties(picket_malloc_shared PROPERTIES EXPORT_NAME malloc VERSION ${PROJECT_VERSION}
                                                      SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(picket_malloc_shared PRIVATE ${CMAKE_DL_LIBS})
# Lazy binding could allocate inside a call, and blocks outlive any dlclose.
target_link_options(picket_malloc_shared PRIVATE LINKER:-z,now LINKER:-z,relro LINKER:-z,nodelete)
# Reports need the compiler's unwinder, but a program must not have to load it.
target_link_options(picket_malloc_shared PRIVATE -static-libgcc)

# A linker must keep either one, even for a program that allocates only through other libraries.
target_link_options(picket_malloc_static INTERFACE LINKER:-u,malloc)
target_link_options(picket_malloc_shared INTERFACE
    LINKER:--push-state,--no-as-needed $<TARGET_LINKER_FILE:picket::malloc> LINKER:--pop-state)
