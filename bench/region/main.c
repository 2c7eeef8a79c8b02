/* Replays traces on the region heap beside libc and TLSF, and prints a table. */
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

enum { DEFAULT_ROUNDS = 41, MAX_ROUNDS = 100000 };

static const char usage[] =
    "Usage: bench/traces [--tlsf LIBRARY.so] [--rounds N] TRACE...\n"
    "\n"
    "Replays each TRACE (a .rep trace, an mtrace log or a picket script), writing each payload,\n"
    "on picket's region heap with and without wiping, on libc's malloc, and on TLSF if given.\n"
    "Speeds are against TLSF, or else libc. docs/benchmarks.md gives the method.\n";

static void print_row(const char *trace_name, const contender *who, const figures *row) {
    printf("| %-16s | %-15s | %7.1f | %5.2fx | %7.0f | %8.0f | %8.0f |", trace_name, who->name,
           row->ns_per_step, row->speed, row->p99_ns, row->p999_ns, row->worst_ns);
    if (who->uses_region) {
        printf(" %10.1f%% |\n", 100 * row->utilisation);
    } else {
        printf(" %11s |\n", "-");
    }
    fflush(stdout);
}

static void add_to_mean(figures *mean, const figures *row, double share) {
    mean->ns_per_step *= pow(row->ns_per_step, share);
    mean->speed *= pow(row->speed, share);
    mean->p99_ns *= pow(row->p99_ns, share);
    mean->p999_ns *= pow(row->p999_ns, share);
    mean->worst_ns *= pow(row->worst_ns, share);
    mean->utilisation *= pow(row->utilisation, share);
}

static void compare(char *const *paths, size_t path_count, const contender *contenders,
                    size_t count, size_t rounds) {
    /* A bad file is named before any time is spent. */
    trace *const traces = allocate_array(path_count, sizeof *traces);
    for (size_t i = 0; i < path_count; i++) {
        traces[i] = load_trace(paths[i]);
    }
    puts(
        "| Trace            | Allocator       |   ns/op |  Speed | p99, ns | p99.9 ns | Worst ns | "
        "Utilisation |\n"
        "|------------------|-----------------|--------:|-------:|--------:|---------:|---------:|-"
        "-----------:|");
    figures means[MAX_CONTENDERS];
    for (size_t which = 0; which < count; which++) {
        means[which] = (figures){1, 1, 1, 1, 1, 1};
    }
    for (size_t i = 0; i < path_count; i++) {
        figures results[MAX_CONTENDERS];
        measure(&traces[i], contenders, count, rounds, results);
        for (size_t which = 0; which < count; which++) {
            print_row(basename(paths[i]), &contenders[which], &results[which]);
            add_to_mean(&means[which], &results[which], 1 / (double)path_count);
        }
        free(traces[i].steps);
    }
    for (size_t which = 0; which < count && path_count > 1; which++) {
        print_row("geometric mean", &contenders[which], &means[which]);
    }
    free(traces);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"tlsf", required_argument, NULL, 't'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    contender contenders[MAX_CONTENDERS];
    size_t count = 0;
    size_t rounds = DEFAULT_ROUNDS;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 't') {
            contenders[0] = load_tlsf(optarg);
            count = 1;
        } else if (option == 'r') {
            char *rest = NULL;
            rounds = strtoul(optarg, &rest, 10);
            if (*rest != '\0' || rounds < 1 || rounds > MAX_ROUNDS) {
                errx(2, "--rounds takes a number from 1 to %d, not '%s'", MAX_ROUNDS, optarg);
            }
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    if (optind == argc) {
        fputs(usage, stderr);
        return 2;
    }
    contenders[count++] = libc_contender;
    contenders[count++] = picket_contender;
    contenders[count++] = unwiped_contender;
    compare(argv + optind, (size_t)(argc - optind), contenders, count, rounds);
    return 0;
}
