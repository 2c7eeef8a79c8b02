# A sanitizer's or profiler's runtime would have to be linked into every consumer.
if(NOT PICKET_INSTALL OR NOT TARGET picket OR PICKET_SANITIZE OR CMAKE_C_FLAGS MATCHES "profile"
   OR CMAKE_CROSSCOMPILING)
    return()
endif()

foreach(way IN ITEMS tarball deb subproject preload_example firmware_example)
    add_test(NAME package_${way}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use_picket.sh ${way} ${PROJECT_BINARY_DIR})
    set_tests_properties(package_${way} PROPERTIES LABELS once TIMEOUT 300)
endforeach()
# Each writes the build folder's install manifest.
set_tests_properties(package_tarball package_deb package_preload_example
                     PROPERTIES RESOURCE_LOCK install)
