#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/ring.h"
#include "symbolize.h"

static char *private_folder;
static char *private_files[2];
static size_t private_count;

static void remove_private_folder(void) {
    for (size_t i = 0; i < private_count; i++) {
        unlink(private_files[i]);
    }
    rmdir(private_folder);
}

const char *launch_private_file(const char *name) {
    if (!private_folder) {
        /* The program may change its directory, and PICKET_OPTIONS cannot hold a quote. */
        const char *parent = getenv("TMPDIR");
        parent = parent && parent[0] == '/' && !strchr(parent, '"') ? parent : P_tmpdir;
        private_folder = format_text("%s/picket-XXXXXX", parent);
        if (!mkdtemp(private_folder)) {
            fail("cannot make a folder in %s: %s", parent, strerror(errno));
        }
        atexit(remove_private_folder);
    }
    return private_files[private_count++] = format_text("%s/%s", private_folder, name);
}

/* Joins two colon-separated lists, either of which may be missing. */
static char *joined(const char *first, const char *second) {
    first = first ? first : "";
    second = second ? second : "";
    return format_text("%s%s%s", first, *first && *second ? ":" : "", second);
}

static void add_setting(launch *program, const char *name, const char *value) {
    char *setting = format_text("%s%s", name, value);
    char *earlier = program->settings;
    program->settings = joined(earlier, setting);
    free(earlier);
    free(setting);
}

void launch_take_option(launch *program, int option, const char *value) {
    if (option == 'S') {
        add_setting(program, "stacks=", "1");
    } else if (option == 'G') {
        value = value ? value : "1";
        number_argument("--guard", value, 1, UINT32_MAX);
        add_setting(program, "guard=", value);
        program->guarded = true;
    } else if (strchr(value, '=')) {
        add_setting(program, "", value);
    } else {
        fail_usage("--option takes NAME=VALUE, not '%s'", value);
    }
}

/* The folders are relative to this program, so that an installed tree can be moved. */
static char *find_library(const char *name, const char *built, const char *installed) {
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        fail("/proc/self/exe: %s", strerror(errno));
    }
    *strrchr(self, '/') = '\0';
    const char *const folders[] = {installed, built};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !found; i++) {
        char *path = format_text("%s/%s/%s", self, folders[i], name);
        found = realpath(path, NULL);
        free(path);
    }
    if (!found) {
        fail("cannot find %s in %s/%s", name, self, installed);
    }
    free(self);
    return found;
}

static void set_list(const char *variable, const char *first, const char *second) {
    char *list = joined(first, second);
    setenv(variable, list, 1);
    free(list);
}

static void preload(const char *name, const char *built, const char *installed) {
    char *path = find_library(name, built, installed);
    char *slash = strrchr(path, '/');
    if (strpbrk(path, ":;$")) {
        fail("the loader cannot preload from a path with ':', ';' or '$' in it: %s", path);
    }
    /* LD_PRELOAD splits at spaces, but the search path does not. */
    const bool by_name = strchr(path, ' ');
    if (by_name) {
        *slash = '\0';
        set_list("LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"), path);
    }
    set_list("LD_PRELOAD", by_name ? slash + 1 : path, getenv("LD_PRELOAD"));
    free(path);
}

static void prepare_environment(launch *program) {
    /* Reports come through a file, so the program keeps its own standard error. */
    const char *path = launch_private_file("reports");
    program->reports = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (program->reports < 0) {
        fail("%s: %s", path, strerror(errno));
    }
    char *logging = format_text("log_path=\"%s\"", path);
    set_list("PICKET_OPTIONS", logging, getenv("PICKET_OPTIONS"));
    set_list("PICKET_OPTIONS", getenv("PICKET_OPTIONS"), program->settings);
    free(logging);
    free(program->settings);
    program->settings = NULL;
    preload("libpicket-malloc.so." MALLOC_ABI, "../lib/malloc", INSTALLED_LIBRARIES);
    if (program->ring) {
        setenv(RING_PATH_VARIABLE, program->ring, 1);
        preload("libpicket-record.so", "../cli", INSTALLED_LIBRARIES "/picket");
    }
}

static char **copy_environment(void) {
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char **copy = resize_array(NULL, count + 1, sizeof *copy);
    return memcpy(copy, environ, (count + 1) * sizeof *copy);
}

void launch_start(launch *program, char **argv) {
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    if (!argv[0]) {
        fail_usage("no COMMAND to run");
    }
    if (program->guarded && *argv[0] && !argv[0][strspn(argv[0], "0123456789")]) {
        fail_usage("'%s' would be the COMMAND: write --guard=%s", argv[0], argv[0]);
    }
    sigset_t usual;
    sigemptyset(&program->signals);
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        sigaddset(&program->signals, watched[i]);
    }
    signal(SIGCHLD, SIG_DFL); /* ignored, it would cost the child's status */
    sigprocmask(SIG_BLOCK, &program->signals, &usual);

    static char **own_environment; /* for the symbolizer, which must not be preloaded */
    own_environment = copy_environment();
    prepare_environment(program);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error = posix_spawnp(&program->child, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    environ = own_environment;
    if (error) {
        fprintf(stderr, "%s: %s: %s\n", program_name(), argv[0], strerror(error));
        exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
}

static void show_new_reports(const launch *program, bool last) {
    struct stat file;
    const off_t shown = lseek(program->reports, 0, SEEK_CUR);
    if (fstat(program->reports, &file) != 0 || file.st_size <= shown) {
        return;
    }
    const size_t size = (size_t)(file.st_size - shown);
    char *text = resize_array(NULL, size + 1, 1);
    ssize_t length = pread(program->reports, text, size, shown);
    while (!last && length > 0 && text[length - 1] != '\n') {
        length--; /* the rest of this line is still to come */
    }
    if (length > 0) {
        text[length] = '\0';
        lseek(program->reports, length, SEEK_CUR);
        symbolize_report(text, stderr);
    }
    free(text);
}

bool launch_watch(launch *program, long microseconds) {
    siginfo_t sent;
    const struct timespec limit = {microseconds / 1000000, microseconds % 1000000 * 1000};
    const int signal_number = sigtimedwait(&program->signals, &sent, &limit);
    /* What a terminal sends has reached the program too. */
    if (signal_number > 0 && signal_number != SIGCHLD && sent.si_code != SI_KERNEL) {
        kill(program->child, signal_number);
    }
    int status;
    const bool ended = signal_number == SIGCHLD && waitpid(program->child, &status, WNOHANG) > 0;
    show_new_reports(program, ended);
    if (ended) {
        program->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE) {
            fprintf(stderr, "%s: the program ended on signal %d (%s)\n", program_name(),
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
        }
        const bool reported = lseek(program->reports, 0, SEEK_CUR) > 0;
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV && !reported && !program->guarded) {
            fprintf(stderr, "%s: misuse of a large block ends that way too; --guard reports it\n",
                    program_name());
        }
    }
    return !ended;
}
