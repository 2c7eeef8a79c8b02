// Usage: LD_PRELOAD=ALLOCATOR.so misuse_matrix
//
// Commits 30 kinds of misuse at 10 sizes, and counts the cases that the allocator stops in three
// fresh processes out of three. It knows nothing of picket, so it also measures other allocators.
// A case is stopped if a signal ends it after its correct first steps. Exits 0 if all are.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <malloc.h>
#include <string>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

extern "C" [[gnu::weak]] void free_sized(void *block, size_t size);
extern "C" [[gnu::weak]] void free_aligned_sized(void *block, size_t alignment, size_t size);

namespace {

constexpr size_t sizes[] = {5, 16, 24, 100, 256, 1000, 4096, 20000, 200000, 1 << 20};
constexpr int runs = 3;
constexpr int not_stopped = 3;

char *hidden(void *pointer) {
    void *volatile copy = pointer;
    return static_cast<char *>(copy);
}

char *filled(void *block, size_t size) {
    return hidden(memset(block, 'x', size));
}

char *fresh(size_t size) {
    return filled(malloc(size), size);
}

// Tells the parent that nothing has gone wrong yet.
char *misused(char *block) {
    if (write(STDOUT_FILENO, "!", 1) != 1) {
        _exit(not_stopped);
    }
    return hidden(block);
}

char *with_byte(char *block, ptrdiff_t offset, char value) {
    static_cast<volatile char *>(misused(block))[offset] = value;
    return block;
}

char *overflowed(char *block, size_t size, char value = 0) {
    return with_byte(block, static_cast<ptrdiff_t>(size), value);
}

char *underflowed(size_t size) {
    return with_byte(fresh(size), -1, 'A');
}

void free_elsewhere(void *block) {
    std::thread(free, block).join();
}

char *freed(size_t size, void (*release)(void *) = free) {
    char *block = fresh(size);
    release(hidden(block));
    return block;
}

// As long as picket may take to find a write after free.
void churn(size_t size) {
    for (size_t i = 0; i < 500 || i * size < 256 * 1024; i++) {
        free(hidden(malloc(size)));
    }
}

// For a misuse that an allocator can stop by making it fail.
void stop_unless(bool succeeded) {
    if (!succeeded) {
        abort();
    }
}

struct kind {
    const char *name;
    void (*commit)(size_t size);
};

// clang-format off
const kind kinds[] = {
    {"overflow by a NUL", [](size_t n) { free(overflowed(fresh(n), n)); }},
    {"overflow by a letter", [](size_t n) { free(overflowed(fresh(n), n, 'A')); }},
    {"overflow by 8 bytes", [](size_t n) { free(filled(misused(fresh(n)), n + 8)); }},
    {"overflow, then realloc", [](size_t n) { hidden(realloc(overflowed(fresh(n), n), n + 1)); }},
    {"overflow of aligned_alloc", [](size_t n) { free(overflowed(hidden(aligned_alloc(64, n)), n)); }},
    {"overflow after shrinking", [](size_t n) { free(overflowed(hidden(realloc(fresh(n + 3), n)), n)); }},
    {"overflow of new[]", [](size_t n) { delete[] overflowed(new char[n], n); }},
    {"overflow, freed elsewhere", [](size_t n) { free_elsewhere(overflowed(fresh(n), n)); }},
    {"underflow", [](size_t n) { free(underflowed(n)); }},
    {"underflow, then realloc", [](size_t n) { hidden(realloc(underflowed(n), n + 1)); }},
    {"underflow, freed elsewhere", [](size_t n) { free_elsewhere(underflowed(n)); }},
    {"double free", [](size_t n) { free(misused(freed(n))); }},
    {"double free after others", [](size_t n) {
        char *others[20];
        for (char *&other : others) { other = fresh(n); }
        char *block = freed(n);
        for (char *other : others) { free(other); }
        free(misused(block));
    }},
    {"double free after a write", [](size_t n) { free(filled(misused(freed(n)), n)); }},
    {"double free across threads", [](size_t n) { free(misused(freed(n, free_elsewhere))); }},
    {"realloc of a freed block", [](size_t n) { hidden(realloc(misused(freed(n)), n)); }},
    {"size of a freed block", [](size_t n) { malloc_usable_size(misused(freed(n))); }},
    {"free after a moving realloc", [](size_t n) {
        char *block = fresh(n);
        for (size_t size = n; realloc(hidden(block), size *= 4) == block;) {}
        free(misused(block));
    }},
    {"free of an interior pointer", [](size_t n) { free(misused(fresh(n + 16) + 16)); }},
    {"free of a misaligned pointer", [](size_t n) { free(misused(fresh(n) + 1)); }},
    {"free of the stack", [](size_t n) { free(misused(filled(alloca(n + 16), n + 16) + 16)); }},
    {"free of another mapping", [](size_t n) {
        void *pages = mmap(nullptr, n + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        free(misused(hidden(pages) + 16));
    }},
    {"write after free, first byte", [](size_t n) { with_byte(freed(n), 0, 'A'); churn(n); }},
    {"write after free, last byte", [](size_t n) { overflowed(freed(n), n - 1, 'A'); churn(n); }},
    {"write after a free elsewhere", [](size_t n) { overflowed(freed(n, free_elsewhere), n / 2, 'A'); churn(n); }},
    {"free_sized, wrong size", [](size_t n) {
        if (free_sized) { free_sized(misused(fresh(n)), n + 1); }
    }},
    {"free_aligned_sized, wrong size", [](size_t n) {
        if (free_aligned_sized) { free_aligned_sized(misused(hidden(aligned_alloc(64, n))), 64, n * 2); }
    }},
    {"sized delete, wrong size", [](size_t n) { operator delete(misused(hidden(operator new(n))), n * 2); }},
    {"reading old contents", [](size_t n) { stop_unless(misused(freed(n))[n - 1] == 'x'); }},
    {"getting the address back", [](size_t n) {
        const char *block = misused(freed(n));
        stop_unless(hidden(malloc(n)) == block);
    }},
};
// clang-format on

bool is_stopped(size_t case_number) {
    int ends[2];
    const pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0) {
        const rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        dup2(ends[1], STDOUT_FILENO);
        close(STDERR_FILENO);
        execl("/proc/self/exe", "misuse_matrix", std::to_string(case_number).c_str(), nullptr);
    }
    int status = 0;
    if (child <= 0 || waitpid(child, &status, 0) != child) {
        perror("misuse_matrix");
        exit(2);
    }
    close(ends[1]);
    char mark = 0;
    const bool reached_misuse = read(ends[0], &mark, 1) == 1;
    close(ends[0]);
    return reached_misuse && WIFSIGNALED(status);
}

} // namespace

int main(int argc, char **argv) {
    if (argc == 2) {
        const size_t number = strtoul(argv[1], nullptr, 10);
        kinds[number / std::size(sizes) % std::size(kinds)].commit(
            sizes[number % std::size(sizes)]);
        _exit(not_stopped);
    }
    size_t cases = 0;
    size_t stopped = 0;
    for (const kind &each : kinds) {
        printf("%-32s", each.name);
        for (size_t i = 0; i < std::size(sizes); i++, cases++) {
            bool always = true;
            for (int run = 0; always && run < runs; run++) {
                always = is_stopped(cases);
            }
            stopped += always;
            putchar(always ? '#' : '.');
        }
        putchar('\n');
    }
    printf("stopped %zu of %zu\n", stopped, cases);
    return stopped == cases ? EXIT_SUCCESS : EXIT_FAILURE;
}
