# picket_add_fuzzer(NAME SOURCES file... [LIBRARIES target...] [SANITIZE list])
#
# SOURCES are an allocator and the adapter that defines picket_fuzz_subject. They are compiled once,
# as the object library NAME-subject, with coverage and the sanitizers in SANITIZE, which is
# address,undefined if left out. That makes two programs:
#
#   NAME        the libFuzzer target
#   NAME-tool   replays, shrinks and converts what it finds
function(picket_add_fuzzer name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "SANITIZE" "SOURCES;LIBRARIES")
    if(NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "Usage: picket_add_fuzzer(NAME SOURCES file... "
                            "[LIBRARIES target...] [SANITIZE list])")
    endif()
    if(NOT CMAKE_C_COMPILER_ID MATCHES "Clang")
        message(FATAL_ERROR "picket_add_fuzzer needs clang, for libFuzzer. "
                            "Configure a new build folder with CC=clang CXX=clang++.")
    endif()
    if(NOT arg_SANITIZE)
        set(arg_SANITIZE address,undefined)
    endif()

    add_library(${name}-subject OBJECT ${arg_SOURCES})
    target_link_libraries(${name}-subject PUBLIC picket::fuzz ${arg_LIBRARIES})
    target_compile_options(${name}-subject PRIVATE -g -fno-omit-frame-pointer
                           -fsanitize=fuzzer-no-link,${arg_SANITIZE} -fno-sanitize-recover=all)
    # Without PIE, clang 14's runtimes also start under 32 bits of ASLR entropy.
    target_link_options(${name}-subject INTERFACE -fsanitize=${arg_SANITIZE} -no-pie)

    # picket::fuzz has a main, which is linked only where libFuzzer does not bring its own.
    add_executable(${name} $<TARGET_OBJECTS:${name}-subject>)
    add_executable(${name}-tool $<TARGET_OBJECTS:${name}-subject>)
    target_link_libraries(${name} PRIVATE ${name}-subject)
    target_link_libraries(${name}-tool PRIVATE ${name}-subject)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()
