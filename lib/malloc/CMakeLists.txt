find_package(Threads REQUIRED)

# The allocator as an instance: no global state and none of libc's names.
set(engine_sources
    calls.c check.c inspect.c instance.c iterate.c large.c lock.c mapping.c pool.c queue.c range.c
    recheck.c slab.c slot.c system_pages.c)
add_library(picket_malloc_engine STATIC ${engine_sources})
target_link_libraries(picket_malloc_engine PUBLIC picket_core Threads::Threads)
