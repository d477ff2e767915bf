/* The return addresses of the calls that a PT stream has shown, for its compressed returns. */
#pragma once

#include <stdint.h>

enum {
    RETURN_STACK_SIZE = 1024 /* the processor compresses returns from the latest 64 calls */
};

/* A zeroed one is empty. When it is full, the oldest address is forgotten. */
struct return_stack {
    uint32_t top, count;
    uint64_t addresses[RETURN_STACK_SIZE];
};

static inline void return_stack_push(struct return_stack *stack, uint64_t address)
{
    stack->addresses[stack->top++ % RETURN_STACK_SIZE] = address;
    stack->count += stack->count < RETURN_STACK_SIZE;
}

/* The address under `depth` later ones, or 0 if its call was not seen. */
static inline uint64_t return_stack_peek(const struct return_stack *stack, uint32_t depth)
{
    return depth < stack->count ? stack->addresses[(stack->top - 1 - depth) % RETURN_STACK_SIZE]
                                : 0;
}

/* Every return pops, compressed or not. */
static inline uint64_t return_stack_pop(struct return_stack *stack)
{
    if (!stack->count)
        return 0;
    stack->count--;
    return stack->addresses[--stack->top % RETURN_STACK_SIZE];
}
