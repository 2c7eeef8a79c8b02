foreach(name IN ITEMS codecs model oracles replay)
    picket_add_test(script_${name} SOURCES ${name}.c scripts.c LIBRARIES picket_script)
endforeach()

if(NOT PICKET_BUILD_FUZZERS)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/empty)
    add_test(NAME script_empty_corpus COMMAND heap_ops ${CMAKE_CURRENT_BINARY_DIR}/empty)
    set_tests_properties(script_empty_corpus PROPERTIES WILL_FAIL ON)
endif()

if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    return()
endif()
set(example ${PROJECT_SOURCE_DIR}/examples/own-allocator)
add_subdirectory(${example} own-allocator EXCLUDE_FROM_ALL)
if(PICKET_SANITIZE MATCHES address)
    # The same allocator without its bug must pass, or the finding proves nothing.
    file(READ ${example}/tiny.c source)
    string(REPLACE "span >= size)" "span >= span_for(size))" source "${source}")
    file(GENERATE OUTPUT mended.c CONTENT "${source}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${example}/tiny.c)
    picket_add_fuzzer(mended-fuzz SOURCES ${CMAKE_CURRENT_BINARY_DIR}/mended.c ${example}/adapter.c)
    target_include_directories(mended-fuzz-subject PRIVATE ${example})
    add_dependencies(mended-fuzz tiny-fuzz tiny-fuzz-tool)
    add_test(NAME script_own_allocator
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/own_allocator.sh $<TARGET_FILE:tiny-fuzz>
                     $<TARGET_FILE:mended-fuzz>)
endif()
