/* picket record */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands.h"
#include "launch.h"
#include "output.h"
#include "transcript.h"

enum { BATCH = RING_SLOTS / 8, IDLE_MICROSECONDS = 1000 };

typedef struct recording {
    call_ring *ring;
    uint64_t program_start; /* the place in the ring at which the transcript begins */
    uint64_t place;
    transcript calls;
} recording;

static call_ring *make_ring(const char *path, const char *program) {
    if (strlen(program) >= RING_PROGRAM_MAX || strchr(program, '/')) {
        fail_usage("--program takes a program's name, without its folder");
    }
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* On a full disk, a sparse file would kill the program with SIGBUS. */
    if (file < 0 || (errno = posix_fallocate(file, 0, sizeof(call_ring))) != 0) {
        fail("%s: %s", path, strerror(errno));
    }
    call_ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (ring == MAP_FAILED) {
        fail("%s: %s", path, strerror(errno));
    }
    close(file);
    memcpy(ring->program, program, strlen(program) + 1);
    ring->reader = getpid();
    return ring;
}

static void start_transcript(recording *state, FILE *out, export_form form) {
    output_restart(out);
    export_header(out, form, &(script_header){.target = SCRIPT_TARGET_MALLOC});
    state->calls = (transcript){.out = out, .form = form};
}

/* After an exec no earlier block exists, and a place that was left empty stays so. */
static void follow_exec(recording *state) {
    const uint64_t start = atomic_load_explicit(&state->ring->exec_at, memory_order_acquire);
    if (start != state->program_start) {
        transcript_end(&state->calls);
        start_transcript(state, state->calls.out, state->calls.form);
        state->place = state->program_start = start;
    }
}

/* Returns whether more calls may be ready. */
static bool read_batch(recording *state) {
    size_t count = 0;
    for (; count < BATCH; count++) {
        follow_exec(state);
        const ring_slot *slot = &state->ring->slots[state->place % RING_SLOTS];
        if (atomic_load_explicit(&slot->filled, memory_order_acquire) != state->place + 1) {
            break;
        }
        transcript_add(&state->calls, &slot->call);
        state->place++;
    }
    atomic_store_explicit(&state->ring->consumed, state->place, memory_order_release);
    return count == BATCH;
}

/* A thread that the program's end cut short has left its place empty. */
static void read_rest(recording *state) {
    atomic_store(&state->ring->abandoned, 1);
    const uint64_t end = atomic_load(&state->ring->reserved);
    while (state->place < end) {
        if (!read_batch(state)) {
            state->place++;
        }
    }
    transcript_end(&state->calls);
}

static void sum_up(const recording *state, const char *wanted) {
    const size_t threads = state->calls.threads;
    fprintf(stderr, "%s: recorded %zu operations on %zu thread%s\n", program_name(),
            state->calls.operations, threads, threads == 1 ? "" : "s");
    const unsigned others = atomic_load(&state->ring->others);
    if (others > 0 && !*wanted) {
        fprintf(stderr, "%s: it started %u more program%s; to record one, give --program NAME\n",
                program_name(), others, others == 1 ? "" : "s");
    }
}

static int record(int argc, char **argv) {
    static const struct option options[] = {
        HELP_OPTION, EXPORT_OPTIONS, LAUNCH_OPTIONS, {"program", required_argument, NULL, 'p'}, {0},
    };
    launch program = {0};
    export_choices output = {0};
    const char *wanted = "";
    for (int option; (option = next_option(argc, argv, options)) != -1;) {
        if (option == 'p') {
            wanted = optarg;
        } else if (!export_take_option(&output, option, optarg)) {
            launch_take_option(&program, option, optarg);
        }
    }
    if (!output.path) {
        fail_usage("record needs -o FILE");
    }
    FILE *out = export_open(&output);
    if (output.form == EXPORT_C) {
        fail_usage("record writes text or bytes; convert or shrink makes C of them");
    }
    program.ring = launch_private_file("calls");
    recording state = {.ring = make_ring(program.ring, wanted)};
    start_transcript(&state, out, output.form);

    launch_start(&program, argv + optind);
    while (launch_watch(&program, read_batch(&state) ? 0 : IDLE_MICROSECONDS)) {
    }
    read_rest(&state);
    if (atomic_load(&state.ring->writer) == 0 && *wanted) {
        fail("nothing was recorded: no program called '%s' ran on picket's malloc", wanted);
    }
    if (atomic_load(&state.ring->writer) == 0) {
        fail("nothing was recorded: is %s static, or set-user-ID?", argv[optind]);
    }
    output_commit(out);
    sum_up(&state, wanted);
    return program.status;
}

const command record_command = {
    .name = "record",
    .arguments = "-o FILE [OPTION...] -- COMMAND [ARGUMENT...]",
    .summary = "Run a program on picket's malloc, and write its calls as a script",
    .help = "The script has every thread of one process, up to its exit or crash. If the process\n"
            "execs another program, the script starts over with that one.\n"
            "\n"
            "Options:\n"
            "  -o, --output FILE  the script: bytes if FILE ends in .bin, else text\n"
            "  --to FORM          text or bytes, whatever the name\n"
            "  -p, --program NAME record the first program of that name that COMMAND "
            "starts\n" LAUNCH_OPTIONS_HELP "\n"
            "Examples:\n"
            "  @ record -o git.txt -- git log -p && @ replay --engine heap git.txt\n"
            "  @ record -o cc1.bin --program cc1 -- gcc -c main.c\n"
            "\n" LAUNCH_STATUS_HELP,
    .runs_program = true,
    .run = record,
};
