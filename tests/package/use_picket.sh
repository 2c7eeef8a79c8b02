#!/usr/bin/env bash
# Usage: use_picket.sh WAY BUILD_FOLDER
#
# Builds and runs a user's programs, outside the checkout, with picket obtained in that way.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd -P)
way=$1 build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root/tests/package/consumer" "$root/examples" .

fail() {
    echo "$*" >&2
    exit 1
}

# says STATUS PATTERN COMMAND...
says() {
    local status=0 output
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output =~ $2 ]] ||
        fail "${*:3}: expected status $1 and '$2', but got $status and: $output"
}

# Only picket's malloc answers this option.
runs_on_picket() {
    PICKET_OPTIONS=help=1 says 0 "PICKET_OPTIONS" "$@"
}

run_consumer() {
    cmake --build out --target on_heap on_malloc on_malloc_static
    says 0 '^overflow$' out/on_heap
    runs_on_picket out/on_malloc
    runs_on_picket out/on_malloc_static
}

use_pkg_config() {
    local libraries=$1 flags
    local -x PKG_CONFIG_PATH=$libraries/pkgconfig
    # Without -r, read keeps a space that pkg-config has escaped.
    # shellcheck disable=SC2162
    {
        read -a flags < <(pkg-config --cflags --libs picket)
        cc consumer/on_heap.c "${flags[@]}" -o on_heap
        read -a flags < <(pkg-config --cflags --libs picket-malloc)
        cc -Wl,--as-needed consumer/on_malloc.c "${flags[@]}" -o on_malloc
        read -a flags < <(pkg-config --cflags --libs --static picket-malloc)
        cc -static consumer/on_malloc.c "${flags[@]}" -o on_malloc_static
    }
    says 0 '^overflow$' ./on_heap
    LD_LIBRARY_PATH=$libraries runs_on_picket ./on_malloc
    runs_on_picket ./on_malloc_static
    says 0 'NEEDED.*\[libpicket-malloc\.so\.0\]' readelf --dynamic on_malloc
}

use_prefix() {
    local prefix=$1 module
    if grep -rIlF -e "$root" -e "$build" -e /usr/local "$prefix"; then
        fail "these files name the place where they were built"
    fi
    cmake -S consumer -B out -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed
    grep -qF "picket_DIR:PATH=$prefix/" out/CMakeCache.txt || fail "CMake found another picket"
    run_consumer
    module=$(find "$prefix" -name picket.pc)
    use_pkg_config "${module%/pkgconfig/*}"
    says 0 "$prefix/.*libpicket-malloc" "$prefix/bin/picket" run -- cat /proc/self/maps
    says 0 'alloc ' "$prefix/bin/picket" record -o - -- ./on_heap
}

use_tarball() {
    cpack --config "$build/CPackConfig.cmake" -G TGZ -B packages
    mkdir "any prefix"
    tar -xf packages/picket-*.tar.gz -C "any prefix" --strip-components=1
    use_prefix "$scratch/any prefix"
    CC=clang cmake -S examples/own-allocator -B fuzzer -DCMAKE_PREFIX_PATH="$scratch/any prefix"
    cmake --build fuzzer
    says 77 'picket: custom: rule' fuzzer/tiny-fuzz -seed=1 -runs=100000
}

use_deb() {
    cpack --config "$build/CPackConfig.cmake" -G DEB -B packages
    says 0 '^libc6 [^,]*$' dpkg-deb --field packages/picket_*.deb Depends
    dpkg-deb --extract packages/picket_*.deb unpacked
    use_prefix "$scratch/unpacked/usr"
}

use_subproject() {
    # A repository of the working tree, so that this also tests what is not yet committed.
    git init -q -b main repository
    git --git-dir=repository/.git --work-tree="$root" add -A -- "$root" ":!$root/corpus"
    git -C repository -c user.name=test -c user.email=test@localhost commit -q --no-gpg-sign -m test
    cmake -S consumer -B out -DPICKET_URL="file://$scratch/repository" \
        -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    cmake --build out

    says 0 '^libpicket\.a $' find out -name 'libpicket*' -printf '%f '
    says 0 'Total Tests: 0' ctest --test-dir out -N
    says 0 '^CMAKE_BUILD_TYPE:STRING=$' grep '^CMAKE_BUILD_TYPE:' out/CMakeCache.txt
    says 1 '^$' grep -E '^(CPACK_|CMOCKA|CMAKE_CXX_COMPILER|PICKET_WASM)' out/CMakeCache.txt
    says 0 '"command": "[^ ]+ +-I[^ ]+/lib/include +-o ' grep -m 1 'command.*on_heap\.c' \
        out/compile_commands.json
    says 1 '^$' grep -e -Werror out/compile_commands.json
    cmake --install out --prefix installed
    [[ ! -e installed ]] || fail "picket installed itself with its parent"
    run_consumer
}

use_preload_example() {
    cmake --install "$build" --prefix installed
    cc -g examples/preload/greet.c -o greet
    local -r picket=installed/bin/picket library=$(find "$scratch" -name libpicket-malloc.so)
    says 0 'Hello, Ada!' ./greet Ada
    LD_PRELOAD=$library says 134 'overflow found by free.*size 11, offset 11' ./greet Ada
    says 134 'allocated.*greeting_for[^#]*greet\.c:[0-9]+' "$picket" run --stacks -- ./greet Ada
    sed 's|strlen(name));|strlen(name) + 1);|' examples/preload/greet.c | cc -x c - -o fixed
    says 0 '^Hello, Ada!$' "$picket" run -- ./fixed Ada
}

use_firmware_example() {
    CC=clang cmake -S examples/firmware -B out --toolchain cortex-m3.cmake -DPICKET_SOURCE="$root"
    says 0 'messages passed.*overflow found by .*size 10, offset 10.*heap is sound' \
        cmake --build out --target run
}

"use_$way"
