/* What the readers of lines and of functions share. Private to src/binary. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "binary/debug_file.h"
#include "binary/lines.h"

struct dwarf_reader {
    const struct binary *binary;
    struct line_table *table;
    Dwarf *dwarf; /* NULL if the binary has none */

    /* What `dwarf` is read from. */
    struct debug_file separate, shared, reopened;
    Dwarf *shared_dwarf;
    Elf *own_elf;
    struct buffer image; /* a copy of the file, in which sections can be unpacked */

    struct map file_of_name;          /* by the address of libdw's string */
    struct map file_of_path;          /* by hash */
    struct map function_of_key;       /* by a hash of name, file and line */
    struct map instance_of_entry;     /* the out-of-line ones */
    uint64_t dead_functions;          /* how many copies of functions the linker discarded */
    ARRAY(struct line_row) dead_rows; /* their statements */
};

/* The caller has set `binary` and `table`, and closes the reader even if this fails. */
MUST_CHECK struct error *dwarf_reader_open(struct dwarf_reader *reader);
void dwarf_reader_close(struct dwarf_reader *reader);

MUST_CHECK struct error *dwarf_add_text(struct dwarf_reader *reader, const char *string,
                                        uint32_t *text);

/* Gives the table's file for a name that libdw gave for `unit`; NO_ID for NULL. */
MUST_CHECK struct error *dwarf_add_file(struct dwarf_reader *reader, Dwarf_Die *unit,
                                        const char *name, uint32_t *file);

/* False for the ranges of code that the linker discarded, which it moves to 0, 1 or -1. */
bool dwarf_range_is_live(const struct dwarf_reader *reader, uint64_t start, uint64_t end);

/* Once all units are read: tells which functions have no code left, and gives them their lines. */
MUST_CHECK struct error *dwarf_find_dropped(struct dwarf_reader *reader);

/* Adds the functions and instances of one unit. */
MUST_CHECK struct error *dwarf_add_functions(struct dwarf_reader *reader, Dwarf_Die *unit);
