/* Escaping, on top of one strict UTF-8 decoder. */
#include "base/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The length of the valid character at `text`, or 0. */
static size_t decode(const unsigned char *text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    *point &= 0x7fU >> length;
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[index] & 0x3f);
    }
    bool is_surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[length] || *point > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
           point == 0xfffe || point == 0xffff;
}

enum syntax {
    SYNTAX_TERMINAL,
    SYNTAX_JSON,
    SYNTAX_MARKUP,
};

/* Stands for itself in every syntax. Nearly all text is such, so it is tried first. */
static bool is_plain(unsigned char byte)
{
    return (byte > '>' && byte < 0x7f && byte != '\\') || (byte > '\'' && byte < '<');
}

static void escape(FILE *out, const char *text, enum syntax syntax)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        if (is_plain(*at)) {
            putc_unlocked(*at++, out);
            continue;
        }
        uint32_t point;
        size_t length = decode(at, &point);
        if (!length || (syntax != SYNTAX_JSON && is_control(point))) {
            fprintf(out, syntax == SYNTAX_JSON ? "\\\\x%02x" : "\\x%02x", *at++);
            continue;
        }
        if (syntax == SYNTAX_JSON && (point == '"' || point == '\\'))
            fprintf(out, "\\%c", *at);
        else if (syntax == SYNTAX_JSON && (is_control(point) || point == '<'))
            fprintf(out, "\\u%04x", point);
        else if (syntax == SYNTAX_MARKUP && length == 1 && strchr("<>&\"'", *at))
            fprintf(out, "&#%u;", point);
        else
            for (size_t index = 0; index < length; index++)
                putc_unlocked(at[index], out);
        at += length;
    }
}

void escape_terminal(FILE *out, const char *text)
{
    escape(out, text, SYNTAX_TERMINAL);
}

void escape_json(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    escape(out, text, SYNTAX_JSON);
    putc_unlocked('"', out);
}

void escape_markup(FILE *out, const char *text)
{
    escape(out, text, SYNTAX_MARKUP);
}
