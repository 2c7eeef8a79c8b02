/* The process's instance: its set-up, its fault handler and its exit. */
#include "malloc/libc/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/port.h"
#include "malloc/internal.h"
#include "malloc/report/report.h"

process_options picket_options;
bool picket_is_watched;

static _Atomic(instance *) process_heap;

/* Guards set-up and the handler. Nothing that allocates runs under it. */
static pthread_mutex_t set_up_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_defaults;
static bool has_read_environment;
static bool has_redirected;
static bool has_started_tracing;
static picket_fault_handler *fault_handler;
static void *fault_context;
static const char *pinned_log_path;

void picket_process_log(const char *text, size_t length) {
    const int saved_errno = errno;
    const char *const path = pinned_log_path != NULL ? pinned_log_path : picket_options.log_path;
    /* Opened each time, since the program may close any descriptor. */
    const int log =
        *path != '\0' ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (log < 0 || write(log, text, length) != (ssize_t)length) {
        picket_port_print(text, length);
    }
    if (log >= 0) {
        close(log);
    }
    errno = saved_errno;
}

static _Noreturn void report_and_abort(const picket_fault *fault) {
    picket_print_report(fault);
    abort();
}

static void on_fault(const picket_fault *fault, void *unused) {
    (void)unused;
    pthread_mutex_lock(&set_up_lock);
    picket_fault_handler *const handler = fault_handler;
    void *const context = fault_context;
    pthread_mutex_unlock(&set_up_lock);
    if (handler == NULL) {
        report_and_abort(fault);
    }
    handler(fault, context);
}

EXPORTED void picket_malloc_set_fault_handler(picket_fault_handler *handler, void *context) {
    pthread_mutex_lock(&set_up_lock);
    fault_handler = handler;
    fault_context = context;
    pthread_mutex_unlock(&set_up_lock);
}

/* The first call can come before libc has the environment. All but the seed then holds from this
 * library's constructor on. */
static void read_options(void) {
    if (!has_defaults) {
        has_defaults = true;
        picket_options.check_sizes = true;
        picket_options.redirect_libc = true;
        picket_options.seed = picket_port_entropy();
    }
    if (!has_read_environment && environ != NULL) {
        has_read_environment = true;
        const char *const text = secure_getenv("PICKET_OPTIONS");
        if (text != NULL) {
            picket_options_parse(text, &picket_options);
            picket_is_watched = picket_options.check_every > 0 || is_traced();
        }
    }
}

static int add_module(struct dl_phdr_info *module, size_t info_size, void *bytes) {
    (void)info_size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD) {
            *(size_t *)bytes += module->dlpi_phdr[i].p_filesz;
        }
    }
    return 0;
}

/* A relative path must not follow the program's chdir. */
static void pin_log_path(instance *heap) {
    const char *const path = picket_options.log_path;
    if (*path == '\0' || *path == '/' || pinned_log_path != NULL) {
        return;
    }
    const int saved_errno = errno;
    char *const pinned = picket_new_record(heap, PATH_MAX + OPTION_PATH_MAX);
    if (pinned != NULL && getcwd(pinned, PATH_MAX) != NULL) {
        char *const end = pinned + strlen(pinned);
        *end = '/';
        memcpy(end + 1, path, strlen(path) + 1);
        pinned_log_path = pinned;
    }
    errno = saved_errno;
}

static void apply_options(instance_config *config) {
    config->check_sizes = picket_options.check_sizes;
    config->memory_limit = picket_options.memory_limit > 0 ? picket_options.memory_limit : SIZE_MAX;
}

COLD static instance *set_up(void) {
    pthread_mutex_lock(&set_up_lock);
    read_options();
    instance *heap = LOAD(process_heap);
    const bool is_first = heap == NULL;
    if (is_first) {
        instance_config config = picket_instance_defaults((size_t)getpagesize());
        config.seed = picket_options.seed;
        config.on_fault = on_fault;
        heap = picket_instance_create(&config);
    }
    if (heap != NULL) {
        apply_options(&heap->config);
        pin_log_path(heap);
        if (is_first) {
            picket_threads_set_up();
        }
        if (is_traced() && !has_started_tracing) {
            has_started_tracing = true;
            picket_trace_start(heap);
        }
        RELEASE(process_heap, heap);
    }
    /* Not left to the constructor: an earlier one may call dlopen, which allocates before it binds.
     */
    const bool redirects = picket_options.redirect_libc && has_read_environment && !has_redirected;
    has_redirected |= redirects;
    pthread_mutex_unlock(&set_up_lock);
    if (redirects) {
        picket_redirect_libc();
    }
    if (is_first && heap != NULL) {
        picket_threads_handle_forks();
    }
    return heap;
}

instance *picket_process_heap(void) {
    instance *const heap = ACQUIRE(process_heap);
    return LIKELY(heap != NULL) ? heap : set_up();
}

EXPORTED picket_status picket_malloc_check(picket_fault *fault) {
    instance *const heap = picket_process_heap();
    return heap != NULL ? picket_instance_check(heap, false, fault) : PICKET_OK;
}

EXPORTED void picket_malloc_iterate(picket_malloc_visitor *visit, void *context) {
    instance *const heap = picket_process_heap();
    if (heap != NULL) {
        picket_instance_iterate(heap, visit, context);
    }
}

void picket_process_check(void) {
    picket_fault fault;
    if (picket_malloc_check(&fault) != PICKET_OK) {
        on_fault(&fault, NULL);
    }
}

/* Takes the seed before the program can install a system-call filter. */
__attribute__((constructor(101))) static void at_start(void) {
    instance *const heap = set_up();
    picket_thread_rewatch();
    size_t program_bytes = 0;
    dl_iterate_phdr(add_module, &program_bytes);
    if (heap != NULL) {
        STORE(heap->program_bytes, program_bytes);
    }
    if (heap != NULL && picket_options.stacks) {
        picket_list_leaks_at_exit(heap);
    }
}

/* The heap stays usable: other destructors and threads may still be running. */
__attribute__((destructor(101))) static void at_exit(void) {
    if (picket_options.stats) {
        picket_log_statistics();
    }
    if (picket_options.check_at_exit) {
        picket_process_check();
    }
}
