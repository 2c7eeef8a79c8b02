# Debian's musl, in front of the machine's own gcc. A musl distribution needs none of this file.
set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/musl/musl-g++)

# From ci/ports: the kernel's headers without glibc's, and glibc_calls.c compiled.
set(support $ENV{MUSL_SUPPORT})
foreach(language IN ITEMS C CXX)
    set(CMAKE_${language}_FLAGS_INIT "-idirafter \"${support}/include\"")
    set(CMAKE_${language}_STANDARD_LIBRARIES_INIT "\"${support}/glibc_calls.o\"")
endforeach()
