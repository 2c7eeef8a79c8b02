# shellcheck shell=bash
# Makes this shell fit to run sanitized programs. Source it after common.sh.

# survives_start SANITIZERS TRIES [LAUNCHER...]: the failure is random, so one start proves little.
survives_start() {
    local probe=${scratch:?}/start-$1 tries=$2
    [[ -x $probe ]] ||
        clang -x c - -o "$probe" -fsanitize="$1" "${link_flags[@]}" <<<'int main(void) {}' ||
        give_up "clang cannot link with -fsanitize=$1"
    while ((tries-- > 0)); do
        # With its own handler, a runtime that died at start reports the fact in an endless loop.
        ASAN_OPTIONS=handle_segv=0:detect_leaks=0 "${@:3}" "$probe" || return 1
    done &>/dev/null
}

# prepare_sanitizer address|thread: sets $launcher to the words that must precede such a program.
#
# Runtimes before LLVM 18 die at start where the kernel has 32 bits of ASLR entropy. The presets
# link ASan programs at a fixed address, which is enough for ASan even in a container. For what is
# left, randomisation is turned off for our own processes, never for the machine.
prepare_sanitizer() {
    local link_flags=() tries=3
    if [[ $1 == address ]]; then
        link_flags=(-no-pie) tries=30
    fi
    launcher=()
    ASAN_SYMBOLIZER_PATH=$(command -v "$(clang -print-prog-name=llvm-symbolizer)")
    export ASAN_SYMBOLIZER_PATH UBSAN_OPTIONS=print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}
    survives_start "$1" "$tries" && return
    launcher=(setarch "$(uname -m)" --addr-no-randomize)
    if survives_start "$1" "$tries" "${launcher[@]}"; then
        say "The $1 sanitizer cannot start under this kernel's address randomisation; using setarch."
        return
    fi
    say "The $1 sanitizer cannot start on this kernel, even under setarch. Run this and try again:"
    say "  sudo sysctl vm.mmap_rnd_bits=28"
    exit "$EXIT_SETUP"
}
