/*
 * Does what moving its code could break, and prints what came of it. The first argument says what:
 *
 *     gs_library, gs_generic, gs_instruction   keeps a value behind gs, which it sets in that way
 *     steps      counts the traps of a function under the trap flag
 *     patches    changes a constant in a function that other threads keep calling
 *     reads      loads a constant from one of its own instructions
 *     nop        returns to an address that it made up, just past a nop
 *     computes   jumps to a block by an address that no analysis could find
 *     decodes    handles a fault by reading the instruction
 *     remaps     runs a function in a second mapping of its file, as V8 does
 *     leaves     leaves a handler by longjmp, and tells whether its system calls then make it wait
 *     interprets runs threaded code, and tells the same
 *     maps       prints its mappings
 *
 * The loop of counted.h runs before and after, and its counts come first.
 */
#include <asm/prctl.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "counted.h"

int arch_prctl(int code, void *address);
long behind_gs(void), under_trap_flag(void), constant(void), reads_constant(void);
long returns_past_nop(void), computes_jump(long zero), faults(void), alone(long number);
long interpreter(long zero);
extern char __executable_start[]; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c) */

ASSEMBLE(under_trap_flag, "pushf; orl $0x100, (%rsp); popf; mov $3, %ecx\n"
                          "1: dec %ecx; jnz 1b; pushf; andl $~0x100, (%rsp); popf; ret");
ASSEMBLE(constant, "mov $1, %eax; ret");
ASSEMBLE(reads_constant, "nop; nop; mov %edi, %ecx; 1: movabs $0x1122334455667788, %rcx\n"
                         "mov 1b + 2(%rip), %rax; ret");
ASSEMBLE(landing, "nop; add $0x10203, %eax; ret");
ASSEMBLE(returns_past_nop, "lea landing(%rip), %rcx; inc %rcx; push %rcx; mov $1, %eax; ret");
ASSEMBLE(computes_jump, "lea 1f(%rip), %rcx; lea 2f - 1f(%rcx,%rdi), %rcx; mov $1, %eax\n"
                        "test %rdi, %rdi; jnz 1f; push %rcx; ret\n"
                        "1: add $0x1000, %eax; js 2f; add $0x2000, %eax\n"
                        "2: add $0x40000, %eax; ret");
ASSEMBLE(faults, "xor %ecx, %ecx; mov $0x10000, %eax; mov 0x35(%rcx), %eax; ret");
ASSEMBLE(alone, "lea 0x1000(%rdi,%rdi), %rax; ret");

/* Each handler has 16 bytes, and no instruction with room for a jump inside it. */
ASSEMBLE(interpreter, "lea 1f(%rip), %rcx; add %rdi, %rcx; xor %eax, %eax; jmp *%rcx\n"
                      "1: .rept 40; inc %eax; inc %eax; inc %eax; add %rdi, %rcx\n"
                      "add $16, %rcx; push %rcx; jmp *%rcx; .endr\n"
                      "add $8 * 40, %rsp; ret");

enum {
    ROUNDS = 2000
};

static volatile long counts[COUNTED_BLOCKS], traps, is_over;

HANDLER(count_trap)
{
    traps++;
}

HANDLER(emulate_load)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *instruction = (void *)registers[REG_RIP];
    REQUIRE(instruction[0] == 0x8b);
    registers[REG_RAX] = instruction[2];
    registers[REG_RIP] += 3;
}

/* The one instruction that reads through gs is generated, or the module would not be moved. */
static long use_gs(const char *how)
{
    static long area[1 << 16] = {42};
    long (*read_gs)(void) = memcpy(map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC),
                                   "\x65\x48\x8b\x04\x25\0\0\0\0\xc3", 10);
    if (!strcmp(how, "gs_library"))
        arch_prctl(ARCH_SET_GS, area);
#ifdef GENERIC
    syscall(SYS_arch_prctl, ARCH_SET_GS, area);
#elif defined INSTRUCTION
    __asm__ volatile("wrgsbase %0" : : "r"(area));
#endif
    count_rounds(counts, 100);
    long sum = read_gs();
    for (size_t index = 1; index < sizeof(area) / sizeof(*area); index++)
        sum += ((volatile long *)area)[index];
    return sum;
}

static void *call_constant(void *unused)
{
    long last = 0;
    while (!is_over || last != constant())
        last = constant();
    return (char *)unused + last;
}

static long patch(void)
{
    pthread_t threads[] = {start_thread(call_constant, NULL), start_thread(call_constant, NULL)};
    void *page = (void *)((long)constant & -4096L), *first, *second;
    usleep(1000);
    REQUIRE(!mprotect(page, 8192, PROT_READ | PROT_WRITE | PROT_EXEC));
    ((volatile char *)constant)[1] = 7;
    is_over = 1;
    REQUIRE(!pthread_join(threads[0], &first) && !pthread_join(threads[1], &second));
    return (long)first + (long)second + constant();
}

static long remap(const char *program)
{
    size_t offset = (size_t)((char *)alone - __executable_start);
    REQUIRE(!access("/proc/self/maps", R_OK));
    char *copy = mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(program, O_RDONLY),
                      (off_t)(offset & -4096UL));
    REQUIRE(copy != MAP_FAILED);
    return ((long (*)(long))(copy + offset % 4096))(5) + alone(6);
}

static sigjmp_buf way_out;

HANDLER(leave)
{
    siglongjmp(way_out, 1);
}

static long count_waits(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static long leave_handler(void)
{
    handle(SIGSEGV, leave, SA_RESETHAND);
    if (!sigsetjmp(way_out, 1))
        faults();
    long before = count_waits();
    for (int call = 0; call < ROUNDS; call++)
        getppid();
    return count_waits() - before > ROUNDS / 2;
}

static long interpret(void)
{
    long before = count_waits();
    for (int round = 0; round < ROUNDS; round++)
        interpreter(0);
    return count_waits() - before > ROUNDS / 2;
}

static long act(const char *program, const char *what)
{
    if (!strncmp(what, "gs_", 3))
        return use_gs(what);
    if (!strcmp(what, "interprets"))
        return interpret();
    if (!strcmp(what, "leaves"))
        return leave_handler();
    if (!strcmp(what, "steps")) {
        handle(SIGTRAP, count_trap, 0);
        under_trap_flag();
        return traps > 4;
    }
    if (!strcmp(what, "maps")) {
        char text[1 << 14];
        return write(STDOUT_FILENO, text,
                     read(open("/proc/self/maps", O_RDONLY), text, sizeof(text)));
    }
    handle(SIGSEGV, emulate_load, SA_RESETHAND);
    return !strcmp(what, "patches")    ? patch()
           : !strcmp(what, "reads")    ? reads_constant()
           : !strcmp(what, "nop")      ? returns_past_nop()
           : !strcmp(what, "computes") ? computes_jump(0)
           : !strcmp(what, "decodes")  ? faults()
                                       : remap(program);
}

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    count_rounds(counts, 1000);
    long result = act(arguments[0], arguments[1]);
    count_rounds(counts, 100);
    print_counts(counts);
    printf("%ld\n", result);
}
