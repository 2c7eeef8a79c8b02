find_package(Threads REQUIRED)

add_library(heap_fixture STATIC fixture.c)
target_link_libraries(heap_fixture PUBLIC picket::heap picket_test_support)

foreach(suite calls classic costs guarantees last_resorts pitfalls quarantine rules)
    picket_add_test(heap_${suite} SOURCES ${suite}.c LIBRARIES heap_fixture)
endforeach()
target_include_directories(test_heap_last_resorts PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(test_heap_rules PRIVATE ${PROJECT_SOURCE_DIR}/lib)
picket_add_test(heap_threads SOURCES threads.c LIBRARIES heap_fixture Threads::Threads LABELS threads)

if(CMAKE_CROSSCOMPILING)
    return()
endif()

# add_watched_tests(TOOL COMMAND ... REPORTS ...): a correct run is silent, and each bug gets the
# tool's own report. The bugs' patterns come in the order of the list below.
function(add_watched_tests tool)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;REPORTS")
    add_test(NAME heap_${tool}_correct COMMAND ${arg_COMMAND} none)
    set(bugs overflow-read underflow-write read-after-shrink read-after-free)
    foreach(bug report IN ZIP_LISTS bugs arg_REPORTS)
        add_test(NAME heap_${tool}_${bug} COMMAND ${arg_COMMAND} ${bug})
        set_tests_properties(heap_${tool}_${bug} PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
    endforeach()
endfunction()

# The library is instrumented too in the asan preset, and plain elsewhere. Both must work.
if(PICKET_SANITIZE MATCHES "address" OR NOT PICKET_SANITIZE)
    add_executable(watched_by_asan watched_program.c)
    target_link_libraries(watched_by_asan PRIVATE picket::heap)
    target_compile_options(watched_by_asan PRIVATE -fsanitize=address -g -O0)
    target_link_options(watched_by_asan PRIVATE -fsanitize=address -no-pie)
    set(bad_read "AddressSanitizer: use-after-poison.*READ of size 1.*in read_byte")
    set(bad_write "AddressSanitizer: use-after-poison.*WRITE of size 1.*in write_byte")
    add_watched_tests(asan COMMAND watched_by_asan
                      REPORTS ${bad_read} ${bad_write} ${bad_read} ${bad_read})
endif()

# Valgrind takes clang's coverage records for functions.
if(NOT PICKET_SANITIZE AND NOT CMAKE_C_FLAGS MATCHES "profile")
    add_executable(watched_by_valgrind watched_program.c)
    target_link_libraries(watched_by_valgrind PRIVATE picket::heap)
    target_compile_options(watched_by_valgrind PRIVATE -O0)
    # Valgrind 3.19 cannot read clang's DWARF 5, and function names need none.
    target_link_options(watched_by_valgrind PRIVATE LINKER:--strip-debug)
    add_watched_tests(valgrind
        COMMAND valgrind --quiet --error-exitcode=9 $<TARGET_FILE:watched_by_valgrind>
        REPORTS "Invalid read of size 1.*read_byte.*0 bytes after a block of size 13"
                "Invalid write of size 1.*write_byte.*1 bytes before a block of size 13"
                "Invalid read of size 1.*read_byte.*0 bytes after a block of size 5"
                "Invalid read of size 1.*read_byte.*3 bytes inside a block of size 13 free'd")

    # The link fails if the region heap needs anything from libc.
    add_library(heap_freestanding SHARED ${PROJECT_SOURCE_DIR}/lib/picket_bare.c)
    target_include_directories(heap_freestanding PRIVATE
                               ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/lib/include)
    target_compile_options(heap_freestanding PRIVATE -ffreestanding -fno-stack-protector -Os)
    target_link_options(heap_freestanding PRIVATE -nostdlib LINKER:--no-undefined)

    add_executable(test_heap_no_entropy no_entropy.c)
    target_include_directories(test_heap_no_entropy PRIVATE ${PROJECT_SOURCE_DIR}/lib/include)
    target_link_libraries(test_heap_no_entropy PRIVATE heap_freestanding)
    add_test(NAME heap_no_entropy COMMAND test_heap_no_entropy)
endif()
