/*
 * Every kind of indirect jump that C compilers make, and calls that never or only sometimes return.
 */
#include <error.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

static volatile int sink;
static jmp_buf escape;

KEEP static int note(int value)
{
    return sink += value;
}

/* Cases that differ enough not to become a table of values. The last two fall through. */
#define CASES(first)                                                                               \
    case (first):                                                                                  \
        sink += 3;                                                                                 \
        break;                                                                                     \
    case (first) + 1:                                                                              \
        sink ^= note(5);                                                                           \
        break;                                                                                     \
    case (first) + 2:                                                                              \
        sink *= 7;                                                                                 \
        break;                                                                                     \
    case (first) + 3:                                                                              \
        sink = note(sink) - 11;                                                                    \
        break;                                                                                     \
    case (first) + 4:                                                                              \
        sink >>= 1;                                                                                \
        break;                                                                                     \
    case (first) + 5:                                                                              \
        sink |= 64;                                                                                \
        __attribute__((fallthrough));                                                              \
    case (first) + 6:                                                                              \
        sink -= 13;                                                                                \
        __attribute__((fallthrough));                                                              \
    case (first) + 7:                                                                              \
        sink &= 0xfff;                                                                             \
        break

KEEP void bounded(int value)
{
    switch (value) {
        CASES(3);
    default:
        sink = 1;
    }
}

KEEP void masked(unsigned value)
{
    switch (value & 7) {
        CASES(0);
    }
}

KEEP void unbounded(unsigned value)
{
    switch (value) {
        CASES(0);
    default:
        __builtin_unreachable();
    }
}

KEEP void from_memory(const unsigned char *value)
{
    switch (*value) {
        CASES(0);
        CASES(200);
    }
}

/* The index is made by letting a byte wrap around, and nothing checks its range. */
KEEP void wrapping(const signed char *value)
{
    switch (*value) {
        CASES(-128);
        CASES(-8);
        CASES(0);
        CASES(40);
    default:
        __builtin_unreachable();
    }
}

KEEP void nested(int outer, int inner)
{
    switch (outer) {
        CASES(0);
    case 8:
        switch (inner) {
            CASES(-4);
        }
    }
}

KEEP void two_levels(unsigned value)
{
    static const unsigned char classes[] = {7, 0, 3, 3, 1, 6, 2, 5, 4, 0, 1, 2};
    switch (value < sizeof(classes) ? classes[value] : 0) {
        CASES(0);
    default:
        __builtin_unreachable();
    }
}

/* So many values live across the calls that the table's base is hoisted, and then spilled. */
KEEP long under_pressure(const int *values, int count)
{
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;
    for (int index = 0; index < count; index++) {
        switch (values[index]) {
            CASES(0);
        }
        a += note((int)g), b ^= a, c += b, d ^= c, e += d, f ^= e, g += f;
    }
    return a + b + c + d + e + f + g;
}

KEEP int interpret(const unsigned char *code)
{
    static void *const labels[] = {&&add, &&twice, &&call, &&stop};
    int total = 0;
    goto *labels[*code++];
add:
    total += *code++;
    goto *labels[*code++];
twice:
    total *= 2;
    goto *labels[*code++];
call:
    total = note(total);
    goto *labels[*code++];
stop:
    return total;
}

KEEP int by_offsets(unsigned value)
{
    static const int offsets[] = {0, (int)(&&second - &&first), (int)(&&third - &&first)};
    goto *(&&first + offsets[value % 3]);
first:
    return note(1) + 1;
second:
    return note(2) * 3;
third:
    return note(3) - 5;
}

/* Direct threading: the addresses are copied elsewhere first, so no table shows at the jump. */
KEEP int threaded(void **program)
{
    if (!*program) {
        program[0] = program[2] = &&more;
        program[1] = &&less;
        program[3] = &&done;
        return 0;
    }
    goto **program++;
more:
    sink += 9;
    goto **program++;
less:
    sink -= 4;
    goto **program++;
done:
    return sink;
}

KEEP static void give_up(int value)
{
    longjmp(escape, value);
}

KEEP static void give_up_later(int value)
{
    note(value);
    give_up(value + 1);
}

KEEP __attribute__((cold)) static void complain(int value)
{
    error(0, 0, "only a warning: %d", value);
}

KEEP int with_cold_part(int value)
{
    int total = note(value);
    if (value == 5) {
        complain(value);
        total += note(total);
    }
    if (value < 0)
        error(2, 0, "negative");
    return note(total) + total;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)right - *(const int *)left;
}

static int (*const handlers[])(int) = {note, with_cold_part, abs};

KEEP int tail_call(unsigned which)
{
    return handlers[which % 3](5);
}

__attribute__((constructor)) static void before(void)
{
    sink = 17;
}

__attribute__((destructor)) static void after(void)
{
    printf("%d\n", sink);
}

int main(void)
{
    int values[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    for (int value = 0; value < 210; value++) {
        unsigned char byte = (unsigned char)value;
        bounded(value);
        masked(value);
        unbounded(value % 8);
        from_memory(&byte);
        wrapping(&(signed char){(signed char)(value % 8 + (value & 8 ? 40 : -128))});
        nested(value % 10, value / 10 - 5);
        two_levels(value);
        by_offsets(value);
    }
    qsort(values, 9, sizeof(*values), compare);
    void *program[4] = {0};
    threaded(program);
    sink += (int)under_pressure(values, 9) + threaded(program);
    sink += interpret((const unsigned char[]){0, 5, 1, 2, 3});
    for (unsigned which = 0; which < 3; which++)
        tail_call(which);
    if (!setjmp(escape))
        give_up_later(1);
    return 0;
}
