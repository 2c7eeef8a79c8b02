# shellcheck shell=bash
# Finding, building and running the fuzz targets. Source it after common.sh.

# shellcheck source=ci/sanitizers.sh
source "${root:?}/ci/sanitizers.sh"

fuzz_build=$root/build/fuzz
# shellcheck disable=SC2034 # The scripts that source this file use these.
{
    new_inputs=$fuzz_build/inputs
    findings=$root/findings
    input_timeout=10
}

all_targets=()
for folder in "$root"/corpus/*/; do
    all_targets+=("$(basename "$folder")")
done

is_target() {
    [[ $1 != *' '* && " ${all_targets[*]} " == *" $1 "* ]]
}

# choose_targets [TARGET...]: sets $targets to these, each once, or to all.
choose_targets() {
    local target
    targets=()
    (($# > 0)) || set -- "${all_targets[@]}"
    for target; do
        is_target "$target" || give_up "no target is called '$target'. There are: ${all_targets[*]}"
        [[ " ${targets[*]} " == *" $target "* ]] || targets+=("$target")
    done
}

prepare_fuzzing() {
    "$root/ci/setup" fuzz
    make_scratch
    prepare_sanitizer address
}

# build_for_fuzzing CMAKE_TARGET...
build_for_fuzzing() {
    say "Building $*"
    build fuzz "$fuzz_build" "$*" || give_up "the build failed"
}

# fuzzer TARGET ARGUMENT...: replaces this shell, so that a background job is the fuzzer itself.
fuzzer() {
    exec "${launcher[@]}" "$fuzz_build/bin/$1" -timeout="$input_timeout" "${@:2}" </dev/null
}

# To merge or minimise, libFuzzer starts itself through a shell, without quotes. So this runs it in
# $scratch, where `corpus`, `inputs` and `findings` are plain names for those folders.
fuzzer_in_scratch() (
    cd "${scratch:?}" || return
    ln -sfn "$fuzz_build/bin" bin
    ln -sfn "$root/corpus" corpus
    ln -sfn "$new_inputs" inputs
    ln -sfn "$findings" findings
    fuzz_build=. fuzzer "$@"
)

# The command, built from the same sources and with the same sanitizers as the targets.
picket() {
    "${launcher[@]}" "$fuzz_build/bin/picket" "$@"
}

# Whether a target's inputs are operations on an allocator, which the command can shrink and show.
takes_scripts() {
    [[ $1 != script_parse ]]
}

# What libFuzzer and the sanitizers said of a failure, without the progress before it.
show_failure() {
    grep -Ev '^(#[0-9]+\s|INFO: |stat::|\s+NEW_FUNC)' "$1" | cut -c 1-200 | tail -n 80
}
