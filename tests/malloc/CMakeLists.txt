if(NOT TARGET picket_malloc_engine)
    return()
endif()
find_package(Threads REQUIRED)

# The compiler must not reason about the calls under test.
add_compile_options(-fno-builtin)

include(CheckSymbolExists)
check_symbol_exists(mallinfo2 malloc.h PICKET_LIBC_HAS_MALLINFO2)
if(NOT PICKET_LIBC_HAS_MALLINFO2)
    add_compile_options(-I${PROJECT_SOURCE_DIR}/tests/ports/musl/include)
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\",\"" words)
    add_compile_definitions("EMULATOR=\"${words}\",")
endif()

add_library(malloc_test_support STATIC kernel.c process.c scenario.c)
target_link_libraries(malloc_test_support PUBLIC picket_test_support Threads::Threads)

picket_add_test(malloc_instance SOURCES test_instance.c
                LIBRARIES malloc_test_support picket_malloc_engine)
picket_add_test(malloc_defences SOURCES test_defences.c LIBRARIES picket_malloc_engine)
picket_add_test(malloc_paging SOURCES test_paging.c LIBRARIES picket_malloc_engine)
picket_add_test(malloc_interleavings SOURCES test_interleavings.c
                LIBRARIES picket_malloc_engine Threads::Threads)
picket_add_test(malloc_threads SOURCES test_stress.c
                LIBRARIES picket_malloc_engine Threads::Threads LABELS threads)

# A sanitizer brings its own malloc, so the rest runs without one.
if(PICKET_SANITIZE)
    return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)

# malloc_test(NAME LABEL COMMAND...). Status 77 means that this machine cannot run it.
function(malloc_test name label)
    add_test(NAME malloc_${name} COMMAND ${ARGN})
    set_tests_properties(malloc_${name} PROPERTIES LABELS "${label}" SKIP_RETURN_CODE 77
                         TIMEOUT $<IF:$<STREQUAL:${label},slow>,1800,300>)
endfunction()

function(drop_in_test name label)
    picket_add_test(malloc_${name} SOURCES ${ARGN}
                    LIBRARIES malloc_test_support picket_malloc_shared LABELS ${label})
endfunction()

drop_in_test(edges "" test_edges.c)
drop_in_test(interface "" test_interface.c)
drop_in_test(lifetimes "" test_lifetimes.c)
drop_in_test(options "" test_options.c)
drop_in_test(cxx "" test_cxx.cpp)
drop_in_test(misuse "" test_misuse.c entry_points.cpp)
drop_in_test(parked "" test_parked.c)
drop_in_test(memory once test_memory.c)
drop_in_test(reports "" test_reports.c frames.c)
target_compile_options(test_malloc_reports PRIVATE -O0 -gdwarf-4)
target_compile_definitions(test_malloc_reports PRIVATE ADDR2LINE="${CMAKE_ADDR2LINE}")

# Linux before 6.13 needs the other guard mechanism.
add_executable(old_kernel old_kernel.c)
target_link_libraries(old_kernel PRIVATE malloc_test_support)
foreach(name IN ITEMS edges interface misuse parked memory reports)
    malloc_test(${name}_old_kernel once old_kernel $<TARGET_FILE:test_malloc_${name}>)
endforeach()
foreach(name IN ITEMS misuse memory)
    malloc_test(${name}_full slow test_malloc_${name} slow)
    malloc_test(${name}_full_old_kernel slow old_kernel $<TARGET_FILE:test_malloc_${name}> slow)
endforeach()
# Processors with narrower vectors enter the common paths another way.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    foreach(missing IN ITEMS AVX512F AVX2)
        foreach(name IN ITEMS edges options)
            malloc_test(${name}_without_${missing} once test_malloc_${name})
            set_tests_properties(malloc_${name}_without_${missing} PROPERTIES
                                 ENVIRONMENT GLIBC_TUNABLES=glibc.cpu.hwcaps=-${missing})
        endforeach()
    endforeach()
endif()
malloc_test(threads_long slow test_malloc_threads 150)

# Each program is linked three ways: with the shared library, with the archive, and wholly static.
function(link_three_ways name source)
    foreach(way IN ITEMS shared archive static)
        add_executable(${name}_${way} ${source})
        target_link_libraries(${name}_${way} PRIVATE Threads::Threads)
    endforeach()
    target_link_libraries(${name}_shared PRIVATE picket_malloc_shared)
    target_link_libraries(${name}_archive PRIVATE picket_malloc_static)
    target_link_libraries(${name}_static PRIVATE picket_malloc_static -static)
endfunction()

link_three_ways(first_call first_call.c)
target_compile_definitions(first_call_static PRIVATE LINKED_STATICALLY)
link_three_ways(own_new own_new.cpp)
set_source_files_properties(own_new.cpp PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:GNU>:-Wno-sized-deallocation>)
link_three_ways(failing_new failing_new.cpp)
target_link_options(failing_new_shared PRIVATE -static-libstdc++)
foreach(way IN ITEMS shared archive static)
    malloc_test(first_call_${way} "" first_call_${way})
    malloc_test(own_new_${way} "" own_new_${way})
    malloc_test(failing_new_${way} "" failing_new_${way})
endforeach()

# Correct programs stay correct while their calls are traced.
foreach(program IN ITEMS test_malloc_edges test_malloc_cxx first_call_shared first_call_static
                         failing_new_static)
    string(REPLACE test_malloc_ "" name ${program}_traced)
    malloc_test(${name} once ${program})
    set_tests_properties(malloc_${name} PROPERTIES
                         ENVIRONMENT PICKET_OPTIONS=stacks=1:guard=2:log_path=/dev/null)
endforeach()

add_library(cxx_plugin MODULE failing_new.cpp)
target_compile_definitions(test_malloc_lifetimes PRIVATE CXX_PLUGIN="$<TARGET_FILE:cxx_plugin>")
target_link_libraries(test_malloc_lifetimes PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_malloc_lifetimes cxx_plugin)

check_symbol_exists(RTLD_DEEPBIND dlfcn.h PICKET_LIBC_HAS_DEEPBIND)
if(PICKET_LIBC_HAS_DEEPBIND)
    add_library(deep_plugin MODULE deep_plugin.c)
    foreach(way IN ITEMS shared static)
        picket_add_test(malloc_plugins_${way} SOURCES test_plugins.c
                        LIBRARIES malloc_test_support picket_malloc_${way} ${CMAKE_DL_LIBS})
        target_compile_definitions(test_malloc_plugins_${way} PRIVATE
                                   DEEP_PLUGIN="$<TARGET_FILE:deep_plugin>")
        set_target_properties(test_malloc_plugins_${way} PROPERTIES ENABLE_EXPORTS ON)
        add_dependencies(test_malloc_plugins_${way} deep_plugin)
    endforeach()
    # deep_host_test(NAME COMPILE_OPTIONS LINK_OPTIONS)
    function(deep_host_test name compile_options link_options)
        add_executable(deep_host_${name} deep_host.c)
        set_target_properties(deep_host_${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
        target_compile_options(deep_host_${name} PRIVATE -fno-pie ${compile_options})
        target_link_options(deep_host_${name} PRIVATE -no-pie ${link_options})
        target_link_libraries(deep_host_${name} PRIVATE picket_malloc_shared ${CMAKE_DL_LIBS})
        add_dependencies(deep_host_${name} deep_plugin)
        malloc_test(deep_host_${name} "" deep_host_${name} $<TARGET_FILE:deep_plugin>)
    endfunction()
    deep_host_test(plain "" "")
    deep_host_test(address -DTAKES_ADDRESS "")
    deep_host_test(sysv "" LINKER:--hash-style=sysv)
    deep_host_test(own_malloc -DOWN_MALLOC "")
    deep_host_test(early "" "")
    add_library(early_opener SHARED early_opener.c)
    target_link_libraries(early_opener PRIVATE ${CMAKE_DL_LIBS})
    target_link_libraries(deep_host_early PRIVATE -Wl,--no-as-needed early_opener)
    add_executable(late_load late_load.c)
    target_link_libraries(late_load PRIVATE ${CMAKE_DL_LIBS})
    malloc_test(late_load "" late_load $<TARGET_FILE:picket_malloc_shared>)
endif()

set(shared $<TARGET_FILE:picket_malloc_shared>)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
malloc_test(exports "" ${here}/check_exports.sh ${shared} $<TARGET_FILE:picket_malloc_static>)
if(NOT CMAKE_CROSSCOMPILING)
    add_executable(misuse_matrix matrix.cpp)
    target_link_libraries(misuse_matrix PRIVATE Threads::Threads)
    malloc_test(matrix once env LD_PRELOAD=${shared} $<TARGET_FILE:misuse_matrix>)
    malloc_test(real_programs once ${here}/real_programs.sh ${shared} shell git sqlite python ctypes)
    malloc_test(real_programs_full slow ${here}/real_programs.sh ${shared})
endif()
