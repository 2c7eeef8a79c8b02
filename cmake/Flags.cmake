# Flags for picket's own folders. A parent project sees none of them.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    add_compile_definitions(_GNU_SOURCE)
endif()

set(picket_warnings -Wall -Wextra -Wconversion -Wshadow)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    # Only inline functions return vectors, so no calling convention is at stake without SSE.
    list(APPEND picket_warnings -Wno-psabi)
endif()
if(PICKET_WERROR)
    list(APPEND picket_warnings -Werror)
endif()
add_compile_options(${picket_warnings})

if(PICKET_SANITIZE)
    add_compile_options(-fsanitize=${PICKET_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${PICKET_SANITIZE})
endif()
