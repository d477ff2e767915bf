/* What unwind tables say about code: .eh_frame, and the exception tables that it points to. */
#pragma once

#include "binary/binary.h"

/* A function, or a part of one that the compiler moved away. */
struct frame {
    uint64_t address, size;
    bool starts_inside; /* the stack is not as a call leaves it, so this is no function's entry */
    bool is_signal_return;
};

/* An exception that leaves these bytes continues at the landing pad. */
struct call_site {
    uint64_t address, size, landing_pad;
};

struct unwind_tables {
    ARRAY(struct frame) frames;         /* in no order */
    ARRAY(struct call_site) call_sites; /* by address */
};

/* Leaves out what is damaged. It needs no section headers. */
MUST_CHECK struct error *unwind_tables_read(const struct binary *binary,
                                            struct unwind_tables *tables);

void unwind_tables_free(struct unwind_tables *tables);
