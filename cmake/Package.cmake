# `cpack` in the build folder writes a tarball and a .deb.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_VENDOR "The picket authors")
set(CPACK_PACKAGE_CONTACT "The picket authors")
set(CPACK_PACKAGE_DESCRIPTION "A region heap for firmware, a drop-in malloc for Linux, a fuzzing
harness for other allocators, and the picket command.")
string(TOLOWER "picket-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}"
       CPACK_PACKAGE_FILE_NAME)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/(build|findings)/")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "llvm | binutils")

include(CPack)
