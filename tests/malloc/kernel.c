#include "kernel.h"

#include <endian.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef struct sock_filter instruction;

#define LOAD(offset) ((instruction)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset))
#define LOAD_NUMBER LOAD(offsetof(struct seccomp_data, nr))
#define SKIP_UNLESS(test, value, skip)                                                             \
    ((instruction)BPF_JUMP(BPF_JMP | (test) | BPF_K, (unsigned)(value), 0, skip))
#define RETURN(action) ((instruction)BPF_STMT(BPF_RET | BPF_K, action))

static bool install(instruction *code, size_t length) {
    const struct sock_fprog program = {(unsigned short)length, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

bool refuse_advice_from(unsigned advice) {
    const unsigned low_half = BYTE_ORDER == BIG_ENDIAN ? 4 : 0;
    instruction code[] = {
        LOAD_NUMBER,
        SKIP_UNLESS(BPF_JEQ, SYS_madvise, 3),
        LOAD((unsigned)offsetof(struct seccomp_data, args[2]) + low_half),
        SKIP_UNLESS(BPF_JGE, advice, 1),
        RETURN(SECCOMP_RET_ERRNO | EINVAL),
        RETURN(SECCOMP_RET_ALLOW),
    };
    return install(code, sizeof code / sizeof code[0]);
}

bool refuse_system_call(int number, int error) {
    instruction code[] = {
        LOAD_NUMBER,
        SKIP_UNLESS(BPF_JEQ, number, 1),
        RETURN(SECCOMP_RET_ERRNO | (unsigned)error),
        RETURN(SECCOMP_RET_ALLOW),
    };
    return install(code, sizeof code / sizeof code[0]);
}

bool allow_only_system_calls(const int *numbers, size_t count) {
    instruction code[2 * count + 2];
    size_t length = 0;
    code[length++] = LOAD_NUMBER;
    for (size_t i = 0; i < count; i++) {
        code[length++] = SKIP_UNLESS(BPF_JEQ, numbers[i], 1);
        code[length++] = RETURN(SECCOMP_RET_ALLOW);
    }
    code[length++] = RETURN(SECCOMP_RET_KILL_PROCESS);
    return install(code, length);
}
