/* Your own allocator. */
#define allocator picket_fuzz_subject

static void check_totals(void) {}

HELPER void *foreign(ptrdiff_t offset) {
    return outside(offset);
}

HELPER void finish(void) {
    release_all();
}

HELPER bool serves_a_third(void) {
    return subject->alloc(self, region_size / 3) != NULL;
}
