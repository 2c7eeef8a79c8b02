# Puts the page's style, code and WebAssembly module into one file.
# cmake -DMODULE=heap.wasm -DOUTPUT=page.html -P assemble.cmake

set(folder ${CMAKE_CURRENT_LIST_DIR}/page)
file(GLOB scripts ${folder}/*.js)
foreach(script IN LISTS scripts)
    file(READ ${script} text)
    string(APPEND code "${text}\n")
endforeach()
file(READ ${folder}/page.css style)
file(READ ${MODULE} module HEX)
file(READ ${folder}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "${page}")
