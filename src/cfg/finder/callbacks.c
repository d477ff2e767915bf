/* Addresses that are shown to be those of code by what the program does with them. */
#include "cfg/finder/finder.h"

enum {
    USE_DISTANCE = 48 /* instructions */
};

/* Functions of the C library that call an argument, which is counted from 0. */
static const struct {
    const char *name;
    unsigned argument;
} callers[] = {
    {"__cxa_atexit", 0},   {"__libc_start_main", 0},
    {"__sysv_signal", 1},  {"atexit", 0},
    {"bsearch", 4},        {"clone", 0},
    {"makecontext", 1},    {"on_exit", 0},
    {"pthread_create", 2}, {"pthread_key_create", 1},
    {"pthread_once", 1},   {"qsort", 3},
    {"qsort_r", 3},        {"signal", 1},
    {"thrd_create", 1},
};

static bool import_calls(const struct code *code, const struct relocation *slot, uint32_t holders)
{
    for (size_t index = 0; slot && slot->name && index < LENGTH_OF(callers); index++)
        if (strcmp(slot->name, callers[index].name) == 0)
            return holders >> code->architecture->registers.arguments[callers[index].argument] & 1;
    return false;
}

static bool is_held(const struct operand *operand, uint32_t holders)
{
    return operand->kind == OPERAND_REGISTER && (holders >> operand->base & 1);
}

/* Follows the registers of the mask `holders` along one path: into callees, and past branches. */
static bool is_called(const struct finder *finder, uint32_t position, uint32_t holders)
{
    const struct code *code = &finder->code;
    for (unsigned count = 0; count < USE_DISTANCE && holders && position != NO_ID; count++) {
        struct instruction instruction;
        struct effect effect;
        if (!code_decode(code, position, &instruction) || !code_effect(code, position, &effect))
            break;
        if (effect.operation == OPERATION_TRANSFER)
            return is_held(&effect.source, holders) ||
                   import_calls(code, calls_slot(finder, &instruction), holders);
        bool is_copy = effect.operation == OPERATION_MOVE && is_held(&effect.source, holders) &&
                       effect.destination.kind == OPERAND_REGISTER && effect.destination.size >= 4;
        holders = (holders & ~effect.written) | (is_copy ? 1U << effect.destination.base : 0);
        if (instruction.end == END_JUMP || instruction.end == END_CALL)
            position = code_position(code, instruction.target);
        else if (instruction.end == END_FALL || instruction.end == END_BRANCH)
            position += instruction.size;
        else
            break;
    }
    return false;
}

/* The start of a region needs no proof. */
static uint32_t unproven_position(const struct code *code, uint64_t address)
{
    uint32_t position = code_position(code, address);
    return position != NO_ID && (code->marks[position] & MARK_REGION) ? NO_ID : position;
}

struct error *callbacks_note_address(struct finder *finder, uint32_t position, uint64_t address,
                                     unsigned holder)
{
    uint32_t target = unproven_position(&finder->code, address);
    if (target == NO_ID || !is_called(finder, code_next(&finder->code, position), 1U << holder))
        return NULL;
    if (target > finder->last_called)
        finder->last_called = target;
    return ARRAY_PUSH(finder->callbacks, (struct callback){position, target});
}

struct error *callbacks_note_transfer(struct finder *finder, uint32_t position,
                                      const struct instruction *instruction)
{
    uint64_t address;
    if (!instruction->has_data ||
        !(finder->code.has_fixed_address || calls_slot(finder, instruction)) ||
        !relocations_read_pointer(&finder->relocations, finder->binary, instruction->data,
                                  &address))
        return NULL;
    uint32_t target = unproven_position(&finder->code, address);
    return target == NO_ID ? NULL
                           : ARRAY_PUSH(finder->callbacks, (struct callback){position, target});
}
