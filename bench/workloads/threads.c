#include "workload.h"

#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH_BLOCKS = 1024, QUEUED_BATCHES = 16, BATCHES = 4000 };

typedef struct queue {
    uint8_t *batches[QUEUED_BATCHES][BATCH_BLOCKS];
    sem_t room, ready;
} queue;

static void *produce(void *argument) {
    queue *line = argument;
    uint64_t random = 5;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        sem_wait(&line->room);
        for (size_t i = 0; i < BATCH_BLOCKS; i++) {
            line->batches[batch % QUEUED_BATCHES][i] = new_block(random_size(&random, 16, 4));
        }
        sem_post(&line->ready);
    }
    return NULL;
}

/* Every block is freed by a thread that never allocates. */
uint64_t producer_consumer(void) {
    static queue line;
    sem_init(&line.room, 0, QUEUED_BATCHES);
    sem_init(&line.ready, 0, 0);
    const pthread_t producer = start_thread(produce, &line);
    uint64_t checksum = 0;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        sem_wait(&line.ready);
        for (size_t i = 0; i < BATCH_BLOCKS; i++) {
            checksum += retire(line.batches[batch % QUEUED_BATCHES][i]);
        }
        sem_post(&line.room);
    }
    join_thread(producer);
    return checksum;
}

/* A pool that a line of threads works on, each thread inheriting the last one's blocks. */
typedef struct dynasty {
    pool blocks;
    size_t generations;
    size_t replacements;
    pthread_t thread;
} dynasty;

static void *reign(void *argument) {
    dynasty *line = argument;
    pool_churn(&line->blocks, line->replacements);
    return NULL;
}

static void *succeed(void *argument) {
    dynasty *line = argument;
    for (size_t i = 0; i < line->generations; i++) {
        join_thread(start_thread(reign, line));
    }
    return NULL;
}

static uint64_t run_dynasties(size_t count, size_t blocks, size_t generations,
                              size_t replacements) {
    dynasty *lines = granted(calloc(count, sizeof *lines));
    for (size_t i = 0; i < count; i++) {
        lines[i] = (dynasty){.blocks = pool_create(blocks, i),
                             .generations = generations,
                             .replacements = replacements};
        lines[i].thread = start_thread(succeed, &lines[i]);
    }
    uint64_t checksum = 0;
    for (size_t i = 0; i < count; i++) {
        join_thread(lines[i].thread);
        checksum += pool_destroy(&lines[i].blocks);
    }
    free(lines);
    return checksum;
}

uint64_t successors(void) {
    return run_dynasties(2, 10000, 300, 20000);
}

uint64_t many_threads(void) {
    const size_t threads = 32 * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return run_dynasties(threads, 2000, 1, 300000);
}

uint64_t thread_start(void) {
    return run_dynasties(1, 16, 8000, 32);
}

uint64_t short_life(void) {
    pool blocks = pool_create(100, 6);
    pool_churn(&blocks, 200);
    return pool_destroy(&blocks);
}

uint64_t process_start(void) {
    enum { PROCESSES = 600 };
    char *const command[] = {"bench-workload", "short-life", NULL};
    for (size_t i = 0; i < PROCESSES; i++) {
        pid_t child;
        int status;
        require(posix_spawn(&child, "/proc/self/exe", NULL, NULL, command, environ) == 0, "spawn");
        require(waitpid(child, &status, 0) == child && status == 0, "a child process");
    }
    return PROCESSES;
}
