#include "output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"

static const char *shown_name;
/* A regular file is drafted beside its destination, and renamed. */
static char *destination;
static char *volatile draft;
static pid_t drafter;
/* A pipe or a device is fed from a nameless file at the end. */
static FILE *stream;

static noreturn void fail_to_write(void) {
    fail("%s: %s", shown_name, strerror(errno));
}

static void remove_draft(void) {
    if (draft && getpid() == drafter) {
        unlink(draft);
    }
}

static void remove_draft_and_die(int signal_number) {
    remove_draft();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_draft_on_any_exit(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};
    drafter = getpid();
    atexit(remove_draft);
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        if (signal(fatal[i], remove_draft_and_die) == SIG_IGN) {
            signal(fatal[i], SIG_IGN);
        }
    }
}

static FILE *open_draft(const char *path, const struct stat *earlier) {
    if (earlier && access(path, W_OK) != 0) {
        return NULL;
    }
    /* Replace the file that a link leads to, not the link. */
    destination = earlier ? realpath(path, NULL) : strdup(path);
    if (!destination) {
        return NULL;
    }
    remove_draft_on_any_exit();
    const char *slash = strrchr(destination, '/');
    draft =
        format_text("%.*s.picket-XXXXXX", slash ? (int)(slash - destination + 1) : 0, destination);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) {
        return NULL;
    }
    const mode_t mask = umask(0);
    umask(mask);
    fchmod(file, earlier ? earlier->st_mode & 0777 : 0666 & ~mask);
    return fdopen(file, "w");
}

static FILE *open_spool(FILE *final) {
    stream = final;
    FILE *spool = final ? tmpfile() : NULL;
    if (spool) {
        fcntl(fileno(spool), F_SETFD, FD_CLOEXEC);
    }
    return spool;
}

/* Opening such a path anew would drop what a log that is open for appending already holds. */
static int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) == 0 && isdigit((unsigned char)path[length])) {
            char *end;
            const long number = strtol(path + length, &end, 10);
            return *end || number > INT_MAX ? -1 : (int)number;
        }
    }
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

FILE *output_open(const char *path) {
    struct stat earlier;
    FILE *out;
    shown_name = path;
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        shown_name = "standard output";
        out = open_spool(stdout);
    } else if (descriptor_named(path) >= 0) {
        out = open_spool(fdopen(descriptor_named(path), "w"));
    } else if (lstat(path, &earlier) == 0 && stat(path, &earlier) != 0) {
        fail("%s: a link that leads nowhere: %s", path, strerror(errno));
    } else if (stat(path, &earlier) != 0) {
        out = errno == ENOENT && *path ? open_draft(path, NULL) : NULL;
    } else if (S_ISREG(earlier.st_mode)) {
        out = open_draft(path, &earlier);
    } else {
        out = open_spool(fopen(path, "we"));
    }
    if (!out) {
        fail_to_write();
    }
    return out;
}

void output_restart(FILE *out) {
    if (fseek(out, 0, SEEK_SET) != 0 || ftruncate(fileno(out), 0) != 0) {
        fail_to_write();
    }
}

static void feed_stream(FILE *spool) {
    static char chunk[1 << 16];
    rewind(spool);
    for (size_t length; (length = fread(chunk, 1, sizeof chunk, spool)) > 0;) {
        fwrite(chunk, 1, length, stream);
    }
    if (fflush(stream) != 0 || ferror(stream) || ferror(spool)) {
        fail_to_write();
    }
}

void output_commit(FILE *out) {
    if (fflush(out) != 0 || ferror(out)) {
        fail_to_write();
    }
    if (stream) {
        feed_stream(out);
    }
    if (fclose(out) != 0 || (draft && rename(draft, destination) != 0)) {
        fail_to_write();
    }
    char *const renamed = draft;
    draft = NULL;
    free(renamed);
}
