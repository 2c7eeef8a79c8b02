cmake_minimum_required(VERSION 3.21)
project(own-allocator LANGUAGES C)

if(NOT TARGET picket::fuzz)
    find_package(picket REQUIRED)
endif()

picket_add_fuzzer(tiny-fuzz SOURCES tiny.c adapter.c)
