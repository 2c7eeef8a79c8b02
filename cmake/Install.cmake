# The libraries, their headers, and the files by which CMake and pkg-config find them. No installed
# file names the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/picket)
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(libraries picket_heap)
set(modules picket)
set(headers classic.h fault.h heap.h)
if(picket_has_malloc)
    list(APPEND libraries picket_malloc_shared picket_malloc_static picket_fuzz)
    list(APPEND modules picket-malloc)
    list(APPEND headers fuzz.h malloc.h)
    install(FILES fuzz/AddFuzzer.cmake DESTINATION ${package_folder})
endif()
list(TRANSFORM headers PREPEND lib/include/picket/)

install(TARGETS ${libraries} EXPORT picket)
if(picket_has_malloc AND PICKET_BUILD_TOOLS)
    install(TARGETS picket)
    install(TARGETS picket_record LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/picket)
endif()
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/picket)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/picket RENAME copyright)

install(EXPORT picket NAMESPACE picket:: FILE picket-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/picket-config.cmake.in picket-config.cmake @ONLY)
write_basic_package_version_file(picket-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/picket-config.cmake
              ${PROJECT_BINARY_DIR}/picket-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(module IN LISTS modules)
    configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${pkgconfig_folder})
endforeach()
