/* Formatting into new memory. */
#include "base/format.h"

struct error *format_text(char **text, const char *format, ...)
{
    *text = FORMAT_ARGUMENTS(format);
    return *text ? NULL : error_no_memory();
}
