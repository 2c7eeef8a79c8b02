# Adds `picket view` to the command, if clang and lld can build its WebAssembly module.

find_program(PICKET_WASM_CLANG clang DOC "The clang that builds the heap viewer's module")
set(wasm_flags --target=wasm32 -std=c11 -O2 -ffreestanding -mbulk-memory -fvisibility=hidden)
set(wasm_link_flags --target=wasm32 -nostdlib -Wl,--no-entry,--export-dynamic,--strip-all
                    -Wl,--stack-first,--max-memory=2147483648)

execute_process(COMMAND ${PICKET_WASM_CLANG} ${wasm_flags} ${wasm_link_flags} -x c /dev/null
                        -o ${CMAKE_CURRENT_BINARY_DIR}/probe.wasm
                RESULT_VARIABLE probe_status OUTPUT_QUIET ERROR_QUIET)
if(NOT probe_status EQUAL 0)
    message(STATUS "Leaving out `picket view`, which needs clang and lld")
    target_sources(picket PRIVATE absent.c)
    return()
endif()

get_target_property(script_sources picket_script PICKET_FREESTANDING_SOURCES)
file(GLOB bridge_sources CONFIGURE_DEPENDS wasm/*.c)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)

foreach(source IN LISTS script_sources bridge_sources ITEMS ${PROJECT_SOURCE_DIR}/lib/picket_bare.c)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    string(MAKE_C_IDENTIFIER ${name} name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    add_custom_command(
        OUTPUT ${object}
        COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${PICKET_WASM_CLANG} ${wasm_flags} ${picket_warnings}
                -I${PROJECT_SOURCE_DIR}/lib -I${PROJECT_SOURCE_DIR}/lib/include
                -I${PROJECT_SOURCE_DIR}/fuzz -MD -MF ${object}.d -c ${source} -o ${object}
        DEPENDS ${source}
        DEPFILE ${object}.d
        VERBATIM)
    list(APPEND objects ${object})
endforeach()

set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
add_custom_command(
    OUTPUT ${page}
    BYPRODUCTS heap.wasm
    COMMAND ${PICKET_WASM_CLANG} ${wasm_link_flags} ${objects} -o heap.wasm
    COMMAND ${CMAKE_COMMAND} -DMODULE=heap.wasm -DOUTPUT=${page}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake
    DEPENDS ${objects} ${page_sources} assemble.cmake
    VERBATIM)

add_library(picket_view OBJECT view.c ${page})
target_include_directories(picket_view PRIVATE ..)
target_compile_definitions(picket_view PRIVATE PICKET_VIEW_PAGE="${page}")
target_link_libraries(picket_view PRIVATE picket_script)
set_source_files_properties(view.c PROPERTIES OBJECT_DEPENDS ${page})
target_link_libraries(picket PRIVATE picket_view)

# What a test needs to link the module again, around a faulty heap.
set_property(TARGET picket_view PROPERTY WASM_COMMAND
             ${PICKET_WASM_CLANG} ${wasm_flags} ${wasm_link_flags} ${objects})
