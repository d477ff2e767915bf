/* Where calls lead, and whether they come back. */
#include "cfg/finder/finder.h"
#include "cfg/finder/slice.h"
#include "cfg/finder/trial.h"

enum {
    PADDING_LIMIT = 4096,
    STUB_LIMIT = 4, /* instructions between its landmark and its jump */
};

/* Sorted. A function of the file itself is judged by its code, never by its name. */
static const char *const never_returning[] = {
    "_Exit",
    "_Unwind_Resume",
    "_ZSt10unexpectedv",
    "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
    "_ZSt21__glibcxx_assert_failPKciS0_S0_",
    "_ZSt9terminatev",
    "__assert",
    "__assert_fail",
    "__assert_perror_fail",
    "__chk_fail",
    "__cxa_bad_cast",
    "__cxa_bad_typeid",
    "__cxa_call_terminate",
    "__cxa_call_unexpected",
    "__cxa_deleted_virtual",
    "__cxa_pure_virtual",
    "__cxa_rethrow",
    "__cxa_throw",
    "__cxa_throw_bad_array_new_length",
    "__fortify_fail",
    "__libc_fatal",
    "__libc_start_main",
    "__longjmp_chk",
    "__pthread_unwind_next",
    "__stack_chk_fail",
    "_exit",
    "_longjmp",
    "abort",
    "err",
    "errx",
    "exit",
    "g_assertion_message_expr",
    "longjmp",
    "pthread_exit",
    "quick_exit",
    "siglongjmp",
    "thrd_exit",
    "verr",
    "verrx",
};

static int compare_names(const void *name, const void *item)
{
    return strcmp(name, *(const char *const *)item);
}

static bool is_never_returning(const char *name)
{
    /* libstdc++ and libc++ have a family of these: std::__throw_length_error and so on. */
    if ((strncmp(name, "_ZSt", 4) == 0 || strncmp(name, "_ZNSt3__1", 9) == 0)) {
        const char *word = name + (name[2] == 'N' ? 9 : 4);
        if (strncmp(word + strspn(word, "0123456789"), "__throw_", 8) == 0)
            return true;
    }
    return bsearch(name, never_returning, LENGTH_OF(never_returning), sizeof(*never_returning),
                   compare_names);
}

const struct relocation *calls_slot(const struct finder *finder,
                                    const struct instruction *instruction)
{
    return instruction->has_data ? relocations_at(&finder->relocations, instruction->data) : NULL;
}

const struct relocation *calls_stub_slot(const struct finder *finder, uint32_t position)
{
    const struct code *code = &finder->code;
    struct effect effect;
    struct instruction instruction;
    if (position == NO_ID)
        return NULL;
    if ((code->shapes[position] & (SHAPE_SIZE | SHAPE_NOTABLE)) == EFFECT_LANDMARK_SIZE &&
        code_effect(code, position, &effect) && effect.is_landmark)
        position = code_next(code, position);
    uint32_t of_stubs = code->architecture->registers.of_stubs;
    for (unsigned count = 0; of_stubs && count < STUB_LIMIT && code->shapes[position] &&
                             code_plain_effect(code, position, &effect) && effect.written &&
                             !(effect.written & ~of_stubs);
         count++)
        position = code_next(code, position);
    if (code->shapes[position] && !(code->shapes[position] & SHAPE_NOTABLE))
        return NULL;
    if (!code_decode(code, position, &instruction) || instruction.end != END_INDIRECT_JUMP)
        return NULL;
    const struct relocation *slot = calls_slot(finder, &instruction);
    return slot && (slot->name || slot->kind == RELOCATION_RESOLVED) ? slot : NULL;
}

uint32_t calls_fixed_target(const struct finder *finder, const struct instruction *instruction)
{
    uint64_t target;
    if (!instruction->has_data || !slice_read_constant(finder, instruction->data, &target))
        return NO_ID;
    uint32_t position = code_position(&finder->code, target);
    return position != NO_ID && (finder->code.marks[position] & MARK_REGION) ? position : NO_ID;
}

/* The constant that the instructions straight before `position` leave in a register, or 0. */
static uint64_t constant_before(const struct code *code, uint32_t position, unsigned number)
{
    struct effect effect;
    for (unsigned count = 0; count < 16 && !(code->marks[position] & MARK_LEADER); count++) {
        position = code_falls_from(code, position);
        if (position == NO_ID || !code_effect(code, position, &effect))
            break;
        if (effect.written >> number & 1)
            return effect.operation == OPERATION_MOVE && effect.source.kind == OPERAND_CONSTANT
                       ? effect.source.offset
                       : 0;
    }
    return 0;
}

bool calls_system_call_is_known(const struct finder *finder, uint32_t position)
{
    return constant_before(&finder->code, position,
                           finder->code.architecture->registers.system_call) != 0;
}

bool calls_never_return(const struct finder *finder, uint32_t position,
                        const struct instruction *instruction)
{
    const struct code *code = &finder->code;
    if (instruction->end == END_SYSTEM)
        return code->architecture->system_call_leaves(
            code_bytes(code, position),
            constant_before(code, position, code->architecture->registers.system_call));
    const struct relocation *slot =
        instruction->end == END_CALL
            ? calls_stub_slot(finder, code_position(code, instruction->target))
            : calls_slot(finder, instruction);
    if (!slot || !slot->name)
        return false;
    /* These two exit unless their first argument is 0. */
    if (strcmp(slot->name, "error") == 0 || strcmp(slot->name, "error_at_line") == 0)
        return !slot->target &&
               constant_before(code, position, code->architecture->registers.arguments[0]);
    return instruction->end != END_CALL && is_never_returning(slot->name);
}

static bool takes_return_address(const struct code *code, const struct effect *effect)
{
    unsigned link = code->architecture->registers.link;
    return link == REGISTER_NONE
               ? effect->stack_change > 0
               : effect->source.base == link && effect->destination.kind == OPERAND_REGISTER;
}

/* `call 1f; .ascii "text"; 1: pop %rsi` uses the return address as that of data. */
static bool calls_over_data(const struct finder *finder, uint32_t position, uint32_t next)
{
    struct instruction instruction;
    struct effect effect;
    if (!code_decode(&finder->code, position, &instruction) || instruction.end != END_CALL)
        return false;
    uint32_t callee = code_position(&finder->code, instruction.target);
    return callee > next && callee - next < PADDING_LIMIT &&
           !(finder->code.marks[callee] & MARK_REGION) &&
           code_effect(&finder->code, callee, &effect) &&
           takes_return_address(&finder->code, &effect) &&
           region_at(finder, callee) == region_at(finder, position);
}

/* Compilers put nothing after a call that they know not to return. */
static bool only_padding_follows(const struct finder *finder, uint32_t position, uint32_t next)
{
    const struct code *code = &finder->code;
    const struct region *region = region_at(finder, position);
    uint32_t end = region ? region->end : code_area(code, position)->end;
    uint32_t after = code_skip_padding(code, next, next + PADDING_LIMIT);
    if (after >= end || (code->marks[after] & MARK_REGION))
        return true;
    return !region && after > next &&
           ((code->marks[after] & MARK_ENTRY) || !(code->shapes[next] & SHAPE_NOP));
}

bool calls_can_resume(struct finder *finder, uint32_t position)
{
    struct code *code = &finder->code;
    uint32_t next = code_next(code, position);
    if (!code_shape(code, next) || (code->marks[next] & (MARK_DATA | MARK_REGION)))
        return false;
    if (calls_over_data(finder, position, next)) {
        code->marks[next] |= MARK_READ;
        return false;
    }
    bool is_swept = code->marks[next] & MARK_SWEPT;
    bool is_trap_fill = code_fill_size(code, next) && (*code_bytes(code, next) || code->unit > 1);
    if (is_swept && !(code->shapes[next] & SHAPE_NOP) && !is_trap_fill)
        return true;
    return !only_padding_follows(finder, position, next) &&
           (is_swept || trial_starts_well(finder, next));
}

bool calls_may_precede_data(const struct finder *finder, uint32_t next)
{
    const struct code *code = &finder->code;
    return !(code->marks[next] & (MARK_SWEPT | MARK_INSTRUCTION)) &&
           ((code->marks[next] & MARK_POINTED_AT) || sweep_names(finder, code_address(code, next)));
}

uint32_t calls_landing_pad(const struct finder *finder, uint32_t position)
{
    if (!finder->unwind.call_sites.count)
        return NO_ID;
    uint64_t last_byte = code_address(&finder->code, code_next(&finder->code, position) - 1);
    uint32_t count = ARRAY_COUNT_UP_TO(finder->unwind.call_sites, address, last_byte);
    const struct call_site *site = count ? &finder->unwind.call_sites.items[count - 1] : NULL;
    return site && last_byte - site->address < site->size ? calls_pad_position(finder, site)
                                                          : NO_ID;
}

uint32_t calls_pad_position(const struct finder *finder, const struct call_site *site)
{
    uint32_t pad = code_position(&finder->code, site->landing_pad);
    if (pad == NO_ID || (finder->code.marks[pad] & MARK_SWEPT))
        return pad;
    const struct region *region = region_at(finder, pad);
    return region && !region->is_clean ? pad : NO_ID;
}
