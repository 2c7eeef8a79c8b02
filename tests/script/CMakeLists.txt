foreach(name IN ITEMS codecs model oracles replay)
    picket_add_test(script_${name} SOURCES ${name}.c scripts.c LIBRARIES picket_script)
endforeach()

if(NOT PICKET_BUILD_FUZZERS)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/empty)
    add_test(NAME script_empty_corpus COMMAND heap_ops ${CMAKE_CURRENT_BINARY_DIR}/empty)
    set_tests_properties(script_empty_corpus PROPERTIES WILL_FAIL ON)
endif()
