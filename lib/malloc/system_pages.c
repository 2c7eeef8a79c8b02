/* The page source that Linux provides. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "malloc/layout.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102 /* since Linux 6.13 */
#endif

/* Runs a system call's result past the errno that was saved before it. */
static bool succeeded(bool success, int saved_errno) {
    errno = saved_errno;
    return success;
}

static bool system_unmap(void *context, void *start, size_t length) {
    (void)context;
    const int saved_errno = errno;
    return succeeded(munmap(start, length) == 0, saved_errno);
}

static void *system_map(void *context, size_t length, size_t alignment, size_t lead) {
    const int saved_errno = errno;
    const size_t spare = alignment - (size_t)getpagesize();
    unsigned char *const mapped =
        mmap(NULL, length + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!succeeded(mapped != MAP_FAILED, saved_errno)) {
        return NULL;
    }
    const size_t before = (0 - ((uintptr_t)mapped + lead)) & (alignment - 1);
    if (before > 0) {
        system_unmap(context, mapped, before);
    }
    if (before < spare) {
        system_unmap(context, mapped + before + length, spare - before);
    }
    return mapped + before;
}

static bool advise(void *start, size_t length, int advice) {
    const int saved_errno = errno;
    return succeeded(madvise(start, length, advice) == 0, saved_errno);
}

static bool system_discard(void *context, void *start, size_t length) {
    (void)context;
    return advise(start, length, MADV_DONTNEED);
}

static bool system_guard(void *context, void *start, size_t length) {
    (void)context;
    /* qemu-user answers all unknown advice with success, which would leave no guard at all. */
    static _Atomic enum { UNTRIED, HONEST, CARELESS } answers;
    if (answers == UNTRIED) {
        answers = advise(start, length, -1) ? CARELESS : HONEST;
    }
    return answers == HONEST && advise(start, length, MADV_GUARD_INSTALL);
}

static void system_prefer_huge(void *context, void *start, size_t length) {
    (void)context;
    advise(start, length, MADV_HUGEPAGE);
}

static bool system_protect(void *context, void *start, size_t length, bool accessible) {
    (void)context;
    const int saved_errno = errno;
    const int access = accessible ? PROT_READ | PROT_WRITE : PROT_NONE;
    return succeeded(mprotect(start, length, access) == 0, saved_errno);
}

static bool system_move(void *context, void *from, size_t length, void *to, size_t new_length) {
    (void)context;
    const int saved_errno = errno;
    /* The kernel unmaps `to` before it finds that the program has split `from`, with madvise say.
     * Growing in place finds that out harmlessly: the fence is in the way, which gives ENOMEM. */
    const bool movable = mremap(from, length, length + 1, 0) == MAP_FAILED && errno == ENOMEM;
    return succeeded(movable && mremap(from, length, new_length, MREMAP_MAYMOVE | MREMAP_FIXED,
                                       to) != MAP_FAILED,
                     saved_errno);
}

const page_source picket_system_pages = {
    .map = system_map,
    .unmap = system_unmap,
    .discard = system_discard,
    .protect = system_protect,
    .guard = system_guard,
    .move = system_move,
    .prefer_huge = system_prefer_huge,
};
