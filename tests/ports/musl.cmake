# Debian's musl, in front of the machine's own gcc. A musl distribution needs none of this file.
set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_CXX_COMPILER musl-gcc)

# From ci/ports: the kernel's headers without glibc's, glibc_calls.c as an archive, and the
# core of the C++ runtime as a shared library.
set(CMAKE_C_FLAGS_INIT "-idirafter \"$ENV{MUSL_SUPPORT}/include\"")
set(CMAKE_C_STANDARD_LIBRARIES_INIT "-lgcc_eh \"$ENV{MUSL_SUPPORT}/glibc_calls.a\"")

# Debian has no C++ runtime for musl, but the tests need little enough of the usual one.
execute_process(COMMAND g++ -dumpversion OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND g++ -dumpmachine OUTPUT_VARIABLE machine OUTPUT_STRIP_TRAILING_WHITESPACE)
string(JOIN " " CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT}
       -isystem /usr/include/c++/${version} -isystem /usr/include/${machine}/c++/${version}
       "'-D__GLIBC_PREREQ(major,minor)=0'" -D__locale_t=locale_t)
string(JOIN " " CMAKE_CXX_STANDARD_LIBRARIES_INIT "-L\"$ENV{MUSL_SUPPORT}\"" -lruntime
       "-Wl,-rpath,\"$ENV{MUSL_SUPPORT}\"" -l:libstdc++.a ${CMAKE_C_STANDARD_LIBRARIES_INIT})

# The unwinder needs the table that musl-gcc leaves out, and refers only weakly to these calls.
foreach(kind IN ITEMS EXE MODULE SHARED)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT
        -Wl,--eh-frame-hdr,-u,pthread_once,-u,pthread_mutex_lock,-u,pthread_mutex_unlock)
endforeach()
