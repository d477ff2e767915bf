/*
 * valgrind_to_pt SIZE TRACE COMMAND...: writes the first SIZE bytes of PT that a run of the command
 * would give, and prints its mappings. Valgrind names each block that runs, far faster than single
 * steps could, and Capstone says how the block ends.
 */
#include <capstone.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PSB_PERIOD = 16 << 10, /* perf's default */
    SLOTS = 1 << 20,
    LOG_DESCRIPTOR = 9,
    VALGRIND_BLOCK_LIMIT = 50,
    TIP = 0x0d,
    TIP_PGE = 0x11,
    TIP_PGD = 0x01,
    FUP = 0x1d,
};

/* From an address up to the next transfer. */
struct block {
    uint64_t start, end, target; /* `target` is 0 if the transfer is indirect */
    bool is_branch, is_call, is_return, is_system_call;
    bool may_be_cut; /* Valgrind makes several blocks of it */
};

static struct block blocks[SLOTS];
static csh disassembler;
static int memory;

static FILE *trace;
static unsigned bits = 1;
static uint64_t last_address, calls[64], call_count, known_calls;

static void read_block(struct block *block)
{
    for (unsigned count = 1;; count++) {
        uint8_t bytes[16];
        cs_insn *one;
        ssize_t size = pread(memory, bytes, sizeof(bytes), (off_t)block->end);
        if (size <= 0 || !cs_disasm(disassembler, bytes, (size_t)size, block->end, 1, &one))
            errx(1, "no instruction at %" PRIx64, block->end);
        const cs_x86 *x86 = &one->detail->x86;
        bool is_jump = cs_insn_group(disassembler, one, CS_GRP_JUMP);
        block->end += one->size;
        block->may_be_cut |= count >= VALGRIND_BLOCK_LIMIT || !strncmp(one->mnemonic, "rep", 3);
        block->is_branch = is_jump && one->id != X86_INS_JMP;
        block->is_call = one->id == X86_INS_CALL;
        block->is_return = one->id == X86_INS_RET;
        block->is_system_call = one->id == X86_INS_SYSCALL;
        if ((is_jump || block->is_call) && x86->operands[0].type == X86_OP_IMM)
            block->target = (uint64_t)x86->operands[0].imm;
        cs_free(one, 1);
        if (is_jump || block->is_call || block->is_return || block->is_system_call)
            return;
    }
}

static const struct block *block_at(uint64_t address)
{
    struct block *block = &blocks[address % SLOTS];
    if (block->start != address) {
        *block = (struct block){.start = address, .end = address};
        read_block(block);
    }
    return block;
}

static void flush_bits(void)
{
    if (bits > 1)
        putc((int)bits << 1, trace);
    bits = 1;
}

static void put_bit(bool bit)
{
    bits = bits << 1 | bit;
    if (bits >> 6)
        flush_bits();
}

static void put_address(int opcode, uint64_t address)
{
    uint64_t changed = address ^ last_address;
    int form = changed >> 32 ? 3 : changed >> 16 ? 2 : 1;
    flush_bits();
    putc(form << 5 | opcode, trace);
    fwrite(&address, 2, (size_t)form, trace);
    last_address = address;
}

static void put_psb(uint64_t address)
{
    flush_bits();
    for (int count = 0; count < 8; count++)
        fputs("\x02\x82", trace);
    last_address = known_calls = 0;
    fputs("\x99\x01", trace);
    put_address(FUP, address);
    fputs("\x02\x23", trace);
}

static void put_transfer(const struct block *block, uint64_t next)
{
    if (block->may_be_cut && next >= block->start && next < block->end && next != block->target)
        return;
    if (block->is_call) {
        calls[call_count++ % 64] = block->end;
        known_calls += known_calls < 64;
    }
    bool is_compressed = false;
    if (block->is_return && known_calls) {
        known_calls--;
        is_compressed = calls[--call_count % 64] == next;
    }
    if (block->is_system_call) {
        flush_bits();
        putc(TIP_PGD, trace);
        put_address(TIP_PGE, next);
    } else if (block->target && next != block->target &&
               !(block->is_branch && next == block->end)) {
        errx(1, "the block at %" PRIx64 " cannot lead to %" PRIx64, block->start, next);
    } else if (block->is_branch || is_compressed) {
        put_bit(is_compressed || next == block->target);
    } else if (!block->target) {
        put_address(TIP, next);
    }
}

static void encode(FILE *log, long size)
{
    uint64_t address = 0;
    long next_psb = 0;
    char line[256];
    for (unsigned count = 0; next_psb < size + PSB_PERIOD;) {
        if (!fgets(line, sizeof(line), log))
            errx(1, "the command ended too soon");
        if (strncmp(line, "SB ", 3) != 0)
            continue;
        uint64_t next = strtoull(line + 3, NULL, 16);
        if (address)
            put_transfer(block_at(address), next);
        address = next;
        if (count++ % 256 == 0 && ftell(trace) >= next_psb) {
            put_psb(address);
            next_psb += PSB_PERIOD;
        }
    }
    put_address(FUP, address);
    putc(TIP_PGD, trace);
}

static pid_t start_valgrind(char **command, int log)
{
    const char *words[64] = {"valgrind",
                             "--tool=lackey",
                             "--trace-superblocks=yes",
                             "--basic-counts=no",
                             "--vex-guest-chase=no",
                             "--vex-iropt-unroll-thresh=0",
                             "--vgdb=no",
                             "--log-fd=9"};
    for (unsigned count = 8; *command && count < 63; count++)
        words[count] = *command++;
    pid_t pid = fork();
    if (pid == 0) {
        dup2(log, LOG_DESCRIPTOR);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execvp(words[0], (char **)words);
        err(1, "valgrind");
    }
    return pid;
}

int main(int argc, char **argv)
{
    int ends[2];
    if (argc < 4 || !(trace = fopen(argv[2], "we")) || pipe2(ends, O_CLOEXEC) ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler))
        errx(1, "usage: valgrind_to_pt SIZE TRACE COMMAND...");
    cs_option(disassembler, CS_OPT_DETAIL, CS_OPT_ON);
    pid_t pid = start_valgrind(argv + 3, ends[1]);
    close(ends[1]);
    FILE *log = fdopen(ends[0], "r");
    ungetc(getc(log), log); /* by then it has made its last exec */
    char text[PATH_MAX];
    snprintf(text, sizeof(text), "/proc/%d/mem", pid);
    memory = open(text, O_RDONLY);
    encode(log, strtol(argv[1], NULL, 10));
    snprintf(text, sizeof(text), "/proc/%d/maps", pid);
    for (FILE *maps = fopen(text, "r"); maps && fgets(text, sizeof(text), maps);)
        fputs(text, stdout);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return fclose(trace) != 0;
}
