/* Writes the operands of a comparison into the table of inject/comparison_protocol.h. */
#include <sys/syscall.h>
#include <sys/uio.h>

#include "inject/comparison_protocol.h"
#include "inject/placeholder.h"

enum {
    LEAST_ADDRESS = 1 << 16,
    PAGE_SIZE_MIN = 4096,
    /* Of a call that is not known to compare, in one process. Each takes system calls. */
    GUESSES_MAX = 16,
};

struct log_settings settings = {.sites = SETTINGS_PLACEHOLDER};
static uint8_t guesses[LOG_ROWS];

typedef uint64_t loose_64 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_32 __attribute__((aligned(1), may_alias));
typedef uint16_t loose_16 __attribute__((aligned(1), may_alias));

#include "inject/target/comparison_logger_machine.h"

static uint64_t address_of(const struct operand *operand, const uint64_t *registers)
{
    return operand->offset + (operand->base == REGISTER_NONE ? 0 : registers[operand->base]) +
           (operand->index == REGISTER_NONE ? 0 : registers[operand->index] * operand->scale);
}

static uint64_t value_of(const struct operand *operand, const uint64_t *registers)
{
    if (operand->kind == OPERAND_CONSTANT)
        return operand->offset;
    if (operand->kind == OPERAND_REGISTER)
        return registers[operand->base] >> operand->offset;
    uint64_t value = address_of(operand, registers);
    return operand->size == 1   ? *(const uint8_t *)value
           : operand->size == 2 ? *(const loose_16 *)value
           : operand->size == 4 ? *(const loose_32 *)value
                                : *(const loose_64 *)value;
}

/* Counts a hit of the row, and gives the entry to fill. */
static uint8_t *add_entry(const struct log_site *site, unsigned size, bool has_buffers)
{
    const struct log_layout *layout = &settings.layout;
    uint8_t *header = (uint8_t *)settings.table + (size_t)site->row * layout->header_size;
    uint64_t mask = (1ULL << layout->hits_bits) - 1;
    bool is_wide = layout->header_size == sizeof(uint64_t);
    uint64_t hits = (is_wide ? *(loose_64 *)header : *(loose_16 *)header) & mask;
    unsigned capacity = has_buffers ? layout->buffers_in_row : LOG_NUMBERS_IN_ROW;
    /* A count that wraps to 0 would hide the row, and one above a short row's size would mislead.
     */
    uint64_t next = hits == mask ? mask + 1 - capacity : hits + 1;
    if (has_buffers && hits >= capacity)
        next = capacity;
    uint64_t fields = next | (uint64_t)(size - 1) << layout->shape_shift |
                      (uint64_t)(layout->number_type + has_buffers) << layout->type_shift |
                      (uint64_t)site->comparison.relation << layout->attribute_shift;
    if (is_wide)
        *(loose_64 *)header = fields;
    else
        *(loose_16 *)header = (uint16_t)fields;
    return (uint8_t *)settings.table + (size_t)LOG_ROWS * layout->header_size +
           (size_t)site->row * layout->row_size +
           hits % capacity * (has_buffers ? layout->buffer_size : layout->number_size);
}

static void log_numbers(const struct log_site *site, uint64_t first, uint64_t second)
{
    const struct comparison *comparison = &site->comparison;
    uint64_t mask = UINT64_MAX >> (64 - 8 * comparison->size);
    uint8_t *entry = add_entry(site, comparison->size, false);
    *(loose_64 *)entry = (first + comparison->excess) & mask;
    *(loose_64 *)(entry + settings.layout.second_number) = (second + comparison->excess) & mask;
}

/* The kernel copies whole parts or none, so a buffer is split where a page may end. */
static unsigned read_buffer(uint64_t address, uint8_t buffer[LOG_BUFFER_SIZE], unsigned size)
{
    unsigned head = PAGE_SIZE_MIN - (unsigned)(address % PAGE_SIZE_MIN);
    head = head < size ? head : size;
    struct iovec ours = {buffer, size};
    struct iovec theirs[] = {{(void *)address, head}, {(void *)(address + head), size - head}};
    long result = read_own_memory(&ours, theirs, 2);
    return result < 0 ? 0 : (unsigned)result;
}

static unsigned string_size(const uint8_t *buffer, unsigned size)
{
    unsigned length = 0;
    while (length < size && buffer[length++])
        continue;
    return length;
}

static void log_buffers(const struct log_site *site, uint64_t first, uint64_t second,
                        uint64_t length)
{
    const struct comparison *comparison = &site->comparison;
    const struct log_layout *layout = &settings.layout;
    uint64_t room = length < layout->buffer_room ? length : layout->buffer_room;
    uint64_t addresses[] = {first, second};
    if (addresses[0] < LEAST_ADDRESS || addresses[1] < LEAST_ADDRESS ||
        (comparison->kind == COMPARISON_UNKNOWN && guesses[site->row] == GUESSES_MAX))
        return;
    guesses[site->row] += comparison->kind == COMPARISON_UNKNOWN;

    uint8_t buffers[2][LOG_BUFFER_SIZE];
    unsigned sizes[2];
    for (unsigned side = 0; side < 2; side++) {
        sizes[side] = read_buffer(addresses[side], buffers[side], (unsigned)room);
        if (!sizes[side])
            return;
    }
    bool has_strings = comparison->kind == COMPARISON_STRINGS;
    for (unsigned side = 0; has_strings && side < 2; side++)
        sizes[side] = string_size(buffers[side], sizes[side]);
    uint8_t *entry = add_entry(site, sizes[sizes[1] > sizes[0]], true);
    for (unsigned side = 0; side < 2; side++) {
        volatile uint8_t *to = entry + (side ? layout->second_buffer : 0);
        for (unsigned at = 0; at < layout->buffer_room; at++)
            to[at] = at < sizes[side] ? buffers[side][at] : 0;
        entry[layout->lengths[side]] = (uint8_t)(sizes[side] + (has_strings ? LOG_IS_STRING : 0));
    }
}

void log_comparison(uint32_t index, const uint64_t *registers)
{
    const struct log_site *site = (const struct log_site *)settings.sites + index;
    const struct comparison *comparison = &site->comparison;
    const struct operand *operands = comparison->operands;
    if (comparison->kind == COMPARISON_KEYWORD) {
        log_buffers(site, address_of(operands, registers), (uint64_t)comparison->keyword,
                    comparison->size);
        return;
    }
    uint64_t first = value_of(&operands[0], registers), second = value_of(&operands[1], registers);
    if (comparison->kind >= COMPARISON_MEMORY) {
        log_buffers(site, first, second,
                    comparison->kind == COMPARISON_MEMORY ? value_of(&operands[2], registers)
                                                          : LOG_BUFFER_SIZE);
        return;
    }
    /* A row cannot hold more cases, so those of a large switch are spread over it. */
    if (comparison->kind == COMPARISON_CASES)
        for (uint64_t value = 0; value < second; value += second / LOG_NUMBERS_IN_ROW + 1)
            log_numbers(site, first, value);
    log_numbers(site, first, second);
}
