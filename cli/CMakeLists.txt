# The parts of a C test that never change, as strings.
set(templates "")
foreach(name IN ITEMS checks on_custom on_heap on_malloc)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS c_test/${name}.h)
    file(READ c_test/${name}.h bytes HEX)
    string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
    string(APPEND templates "static const unsigned char ${name}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT templates.h CONTENT "${templates}")

# replay, shrink and convert, which also serve a user's own allocator.
add_library(picket_commands STATIC EXCLUDE_FROM_ALL
            command.c convert.c explain.c export.c input.c output.c reduce.c replay.c shrink.c
            summary.c terminal.c trial.c c_test/c_test.c c_test/call.c c_test/process.c)
target_include_directories(picket_commands PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(picket_commands PRIVATE PICKET_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(picket_commands PUBLIC picket_script)

if(NOT PICKET_BUILD_TOOLS)
    return()
endif()

add_executable(picket bench.c launch.c main.c record.c run.c symbolize.c transcript.c)
target_link_libraries(picket PRIVATE picket_commands)
set_target_properties(picket PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(Threads REQUIRED)
add_library(picket_record MODULE recorder/interpose.c recorder/writer.c)
set_target_properties(picket_record PROPERTIES OUTPUT_NAME picket-record C_VISIBILITY_PRESET hidden)
# Exceptions pass through its operator new, and its malloc must not become a call of itself.
target_compile_options(picket_record PRIVATE -fasynchronous-unwind-tables -fno-builtin)
target_link_options(picket_record PRIVATE LINKER:-z,now)
target_link_libraries(picket_record PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# A sanitizer brings its own malloc, so there is nothing to preload in such a build.
if(NOT PICKET_SANITIZE)
    add_dependencies(picket picket_malloc_shared picket_record)
endif()

# The command looks for its libraries relative to itself, so an installed tree can be moved.
file(RELATIVE_PATH installed_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(launch.c PROPERTIES COMPILE_DEFINITIONS
    "INSTALLED_LIBRARIES=\"${installed_libraries}\";MALLOC_ABI=\"${PROJECT_VERSION_MAJOR}\"")

add_subdirectory(view)
