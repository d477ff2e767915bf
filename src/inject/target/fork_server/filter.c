/* A filter is a list of rules, of which the first that fits decides. */
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "inject/target/fork_server/server.h"

#define FIELD(name) ((uint32_t)offsetof(struct seccomp_data, name))

static void add(struct filter *filter, uint16_t operation, uint32_t value, uint8_t skipped_unless)
{
    filter->code[filter->size++] = (struct sock_filter){operation, 0, skipped_unless, value};
}

static void load(struct filter *filter, uint32_t field)
{
    add(filter, BPF_LD | BPF_W | BPF_ABS, field, 0);
}

/* Takes one instruction. filter_install() aims the jump of a refusal. */
static void decide(struct filter *filter, enum filter_verdict verdict)
{
    if (verdict == FILTER_REFUSE)
        add(filter, BPF_JMP | BPF_JA, 0, 0);
    else
        add(filter, BPF_RET,
            verdict == FILTER_ALLOW ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | ENOSYS, 0);
}

void filter_begin(struct filter *filter)
{
    filter->size = 0;
    load(filter, FIELD(nr));
}

void filter_call(struct filter *filter, long number, enum filter_verdict verdict)
{
    add(filter, BPF_JMP | BPF_JEQ, (uint32_t)number, 1);
    decide(filter, verdict);
}

void filter_call_if(struct filter *filter, long number, unsigned argument, unsigned relation,
                    uint32_t value, enum filter_verdict verdict)
{
    add(filter, BPF_JMP | BPF_JEQ, (uint32_t)number, 4);
    load(filter, FIELD(args) + argument * (uint32_t)sizeof(uint64_t));
    add(filter, (uint16_t)(BPF_JMP | relation), value, 1);
    decide(filter, verdict);
    load(filter, FIELD(nr));
}

long filter_install(struct filter *filter, enum filter_verdict otherwise)
{
    decide(filter, otherwise);
    for (unsigned at = 0; at < filter->size; at++)
        if (filter->code[at].code == (BPF_JMP | BPF_JA))
            filter->code[at].k = filter->size - at - 1;
    load(filter, FIELD(instruction_pointer));
    add(filter, BPF_JMP | BPF_JEQ, (uint32_t)(uint64_t)machine_call_end, 3);
    load(filter, FIELD(instruction_pointer) + sizeof(uint32_t));
    add(filter, BPF_JMP | BPF_JEQ, (uint32_t)((uint64_t)machine_call_end >> 32), 1);
    decide(filter, FILTER_ALLOW);
    add(filter, BPF_RET, SECCOMP_RET_TRAP | FILTER_MARK, 0);

    struct sock_fprog program = {filter->size, filter->code};
    return CALL(prctl, PR_SET_NO_NEW_PRIVS, 1)
               ?: CALL(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
}
