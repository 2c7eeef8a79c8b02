# shellcheck shell=bash
# What every script in this folder needs. Source it; it leaves the working directory alone.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cores=$(nproc)
launcher=() # See prepare_sanitizer.

# Status 1 always means that picket is at fault, and 2 that nothing was learned about it.
readonly EXIT_SETUP=2

say() {
    printf '%s\n' "$*" >&2
}

give_up() {
    say "ci/${0##*/}: $*"
    exit "$EXIT_SETUP"
}

# Prints the comment at the top of the calling script if an argument asks for help.
offer_help() {
    local argument
    for argument; do
        if [[ $argument == -h || $argument == --help ]]; then
            sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
            exit 0
        fi
    done
}

# Sets $scratch to a private folder. On any exit the folder and the background jobs go.
make_scratch() {
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/picket.XXXXXX") || give_up "cannot make a temporary folder"
    trap 'stop_jobs; rm -rf "$scratch"' EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
}

stop_jobs() {
    local job
    for job in $(jobs -pr); do
        kill "$job" 2>/dev/null || true
    done
    wait 2>/dev/null
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        say "$output"
        return 1
    }
}

# configure PRESET FOLDER [CMAKE_OPTION...]
configure() {
    # CMake reads this only for a new folder, so one made by hand keeps its generator.
    if command -v ninja >/dev/null; then
        local -x CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    fi
    quietly cmake -S "$root" --preset "$1" -B "$2" "${@:3}"
}

# build PRESET FOLDER TARGETS [CMAKE_OPTION...]: TARGETS is a list of words. Callers take turns.
build() {
    local targets
    read -ra targets <<<"$3"
    mkdir -p "$2"
    (
        flock 9
        configure "$1" "$2" "${@:4}" &&
            quietly cmake --build "$2" --parallel "$cores" --target "${targets[@]}"
    ) 9>"$2/.lock"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    "${launcher[@]}" ctest --test-dir "$1" --parallel "$cores" --output-on-failure \
        --no-tests=error --no-label-summary "${@:2}" | grep --line-buffered -Ev '^( +Start +[0-9]+: |Internal ctest)'
}

# Prints a path as a shell word, relative to the working directory if it lies below it.
shown() {
    local path=${1#"$(pwd -P)"/}
    if [[ $path =~ ^[[:alnum:]_./+-]+$ ]]; then
        printf '%s' "$path"
    else
        printf "'%s'" "${path//\'/\'\\\'\'}"
    fi
}
