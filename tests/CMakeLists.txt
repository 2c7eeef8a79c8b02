find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(picket_test_support INTERFACE)
target_include_directories(picket_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(picket_test_support SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(picket_test_support INTERFACE ${CMOCKA_LIBRARY})

# What the tests labelled `threads` need, so that ci/test builds no more under ThreadSanitizer.
add_custom_target(thread_tests)

# picket_add_test(NAME SOURCES ... LIBRARIES ... [LABELS ...]): one cmocka program.
function(picket_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
    add_executable(test_${name} ${arg_SOURCES})
    target_link_libraries(test_${name} PRIVATE picket_test_support ${arg_LIBRARIES})
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 300)
    if(threads IN_LIST arg_LABELS)
        add_dependencies(thread_tests test_${name})
    endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(NOT picket_has_malloc)
    set(suites heap/CMakeLists.txt)
endif()
foreach(suite IN LISTS suites)
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
