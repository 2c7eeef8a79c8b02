#!/usr/bin/env bash
# Builds every fuzz target into $OUT, with its seed corpus, for ClusterFuzzLite and OSS-Fuzz.
# Run it from the top of the checkout. $CC and $CFLAGS alone decide the instrumentation.
set -euo pipefail

: "${CC:?}" "${CXX:?}" "${LIB_FUZZING_ENGINE:?}" "${OUT:?}"
if [[ -z ${WORK:-} ]]; then
    WORK=$(mktemp -d)
    trap 'rm -rf "$WORK"' EXIT
fi
mkdir -p "$OUT"
OUT=$(realpath "$OUT")

# $WORK may outlast a change of engine or sanitizer, which CMake's cache would not follow.
build=$WORK/picket-build
rm -rf "$build"
targets=(corpus/*/)
targets=("${targets[@]%/}")
targets=("${targets[@]#corpus/}")
cmake -S . -B "$build" -DCMAKE_BUILD_TYPE=None -DPICKET_BUILD_TOOLS=OFF -DPICKET_BUILD_FUZZERS=ON \
    -DPICKET_EXTERNAL_ENGINE="$LIB_FUZZING_ENGINE"
cmake --build "$build" --parallel "$(nproc)" --target "${targets[@]}"

for target in "${targets[@]}"; do
    cp "$build/bin/$target" "$OUT/"
    rm -f "$OUT/${target}_seed_corpus.zip"
    zip --quiet --recurse-paths --junk-paths "$OUT/${target}_seed_corpus.zip" "corpus/$target"
done
cp fuzz/targets/*.dict "$OUT/"
