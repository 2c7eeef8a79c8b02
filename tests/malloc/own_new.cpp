// A correct program that replaces only the plain new and delete. The standard has the other forms
// call these two, so the allocator's must not take their blocks.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>

namespace {
constexpr size_t header_bytes = 16;
int news, deletes;
} // namespace

[[gnu::noinline]] void *operator new(size_t size) {
    news++;
    char *header = static_cast<char *>(malloc(header_bytes + size));
    return header + header_bytes;
}

[[gnu::noinline]] void operator delete(void *block) noexcept {
    deletes++;
    char *header = static_cast<char *>(block) - header_bytes;
    free(header);
}

int main() {
    operator delete(operator new(10), 10);
    operator delete[](operator new[](10));
    operator delete[](operator new[](10), 10);
    operator delete(operator new(10, std::nothrow), std::nothrow);
    operator delete[](operator new[](10, std::nothrow), std::nothrow);
    printf("%d news, %d deletes\n", news, deletes);
    const bool on_picket = malloc_usable_size(malloc(1)) == 1;
    return news == 5 && deletes == 5 && on_picket ? EXIT_SUCCESS : EXIT_FAILURE;
}
