if(NOT TARGET picket_view OR CMAKE_CROSSCOMPILING)
    return()
endif()

# The Python on the PATH may not be the one that the system's Selenium was installed for.
foreach(python IN ITEMS python3 /usr/bin/python3)
    execute_process(COMMAND ${python} -c "import selenium" RESULT_VARIABLE status ERROR_QUIET)
    set(browser_python ${python})
    if(status EQUAL 0)
        break()
    endif()
endforeach()

get_target_property(wasm_command picket_view WASM_COMMAND)
add_test(NAME view_page
         COMMAND ${browser_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_page.py
                 $<TARGET_FILE:picket> ${wasm_command})
set_tests_properties(view_page PROPERTIES LABELS once TIMEOUT 300)

add_test(NAME view_is_optional
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${PROJECT_SOURCE_DIR} without-lld
                 --build-generator ${CMAKE_GENERATOR} --build-target picket --build-noclean
                 --build-options -DPICKET_WASM_CLANG=false -DCMAKE_BUILD_TYPE=None
                 --test-command ${CMAKE_CURRENT_BINARY_DIR}/without-lld/bin/picket view)
set_tests_properties(view_is_optional PROPERTIES LABELS once TIMEOUT 300
                     PASS_REGULAR_EXPRESSION "picket.*: this build has no viewer")
