// operator new fails as the standard says, and valid C++ passes the sized checks.
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include <malloc.h>

extern "C" {
#include "process.h"
#include "support/testing.h"
}

namespace {

using std::align_val_t;

const size_t too_much = opaque_size(SIZE_MAX / 2);
int handler_calls;

template <typename Expected, typename Action> bool throws(Action action) {
    try {
        opaque(action());
    } catch (const Expected &) {
        return true;
    }
    return false;
}

template <typename Expected> void assert_each_form_fails_with() {
    assert_true(throws<Expected>([] { return operator new(too_much); }));
    assert_true(throws<Expected>([] { return operator new[](too_much); }));
    assert_true(throws<Expected>([] { return operator new(too_much, align_val_t(64)); }));
    assert_true(throws<Expected>([] { return operator new[](too_much, align_val_t(64)); }));
    assert_null(operator new(too_much, std::nothrow));
    assert_null(operator new[](too_much, std::nothrow));
    assert_null(operator new(too_much, align_val_t(64), std::nothrow));
    assert_null(operator new[](too_much, align_val_t(64), std::nothrow));
}

void failure_throws_bad_alloc(void **) {
    assert_each_form_fails_with<std::bad_alloc>();
}

// The nothrow forms must catch it.
void a_handlers_exception_passes_through(void **) {
    struct out_of_luck : std::bad_alloc {};
    handler_calls = 0;
    std::set_new_handler([] {
        handler_calls++;
        throw out_of_luck();
    });
    assert_each_form_fails_with<out_of_luck>();
    std::set_new_handler(nullptr);
    assert_int_equal(handler_calls, 8);
}

void the_handler_is_called_until_it_resigns(void **) {
    handler_calls = 0;
    std::set_new_handler([] {
        if (++handler_calls == 3) {
            std::set_new_handler(nullptr);
        }
    });
    assert_true(throws<std::bad_alloc>([] { return operator new(too_much); }));
    assert_int_equal(handler_calls, 3);
}

void zero_bytes_are_recorded_as_zero(void **) {
    void *block = operator new(0);
    assert_int_equal(malloc_usable_size(block), 0);
    operator delete (block, size_t{0});
}

struct base {
    virtual ~base() = default;
};
struct named {
    virtual ~named() = default;

  private:
    std::string name = std::string(100, 'x');
};
struct alignas(256) derived : base, named {};

void compiled_deletes_pass_the_size_check(void **) {
    const std::unique_ptr<named> through_second_base = std::make_unique<derived>();
    const auto with_cookie = std::make_unique<named[]>(7);
    const auto aligned_with_cookie = std::make_unique<derived[]>(3);
    assert_int_equal(reinterpret_cast<uintptr_t>(aligned_with_cookie.get()) % 256, 0);
    std::vector<derived> growing;
    while (growing.size() < 3000) {
        growing.resize(growing.size() + 7);
    }
    assert_int_equal(malloc_usable_size(growing.data()), growing.capacity() * sizeof(derived));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(failure_throws_bad_alloc),
        cmocka_unit_test(a_handlers_exception_passes_through),
        cmocka_unit_test(the_handler_is_called_until_it_resigns),
        cmocka_unit_test(zero_bytes_are_recorded_as_zero),
        cmocka_unit_test(compiled_deletes_pass_the_size_check),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
