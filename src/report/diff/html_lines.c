/* Changed lines as source listings, in one column, so that they fit a narrow window. */
#include "report/diff/html_lines.h"

#include <sys/param.h>

#include "base/distinct.h"
#include "base/escape.h"
#include "report/diff/wording.h"

enum {
    CONTEXT_LINES = 2,
    MOST_PASSAGES = 2000,
    MOST_LINES = 20000, /* of the page: beyond them, only lost and untested lines are shown */
};

struct line_writer {
    FILE *out;
    struct source_shelf *sources;
    uint32_t written;
};

const char *verdict_class(enum diff_verdict verdict)
{
    static const char *const classes[] = {
        [VERDICT_ABSENT] = "excluded",    [VERDICT_EXCLUDED] = "excluded",
        [VERDICT_NOT_COVERED] = "missed", [VERDICT_UNKNOWN] = "unknown",
        [VERDICT_FLAKY] = "partly",       [VERDICT_COVERED] = "covered",
    };
    return classes[verdict];
}

const char *verdict_words(enum diff_verdict verdict)
{
    return verdict == VERDICT_NOT_COVERED ? "not covered" : diff_verdict_name(verdict);
}

static struct error *write_line(struct line_writer *writer, const struct changed_passage *passage,
                                enum side side, uint32_t number)
{
    FILE *out = writer->out;
    const struct file_version *version = passage->file->versions[side];
    const struct diff_line *line = diff_line_at(version, number);
    bool is_changed = line && line->kind != CHANGE_KINDS;
    const char *text;
    TRY(source_shelf_line(writer->sources, side, version, number, &text));
    if (!line && !*text)
        return NULL;
    fprintf(out, "<div class=\"line %s%s\"><span class=\"faint number\">%u</span>",
            line ? verdict_class(diff_line_verdict(line)) : "", is_changed ? " changed" : "",
            number);
    fprintf(out, "<span class=\"sign\" title=\"%s\"></span><code>",
            line ? verdict_words(diff_line_verdict(line)) : "");
    escape_markup(out, text);
    fprintf(out, "</code><span class=\"change\">%s</span></div>\n",
            is_changed ? change_label(line->kind) : "");
    writer->written++;
    return NULL;
}

/* Removed lines have no neighbours to show: the old file is gone. */
static struct error *write_side(struct line_writer *writer, const struct changed_passage *passage,
                                enum side side)
{
    AUTO_FREE id_array numbers = {0};
    bool is_full = writer->written > MOST_LINES;
    uint32_t context = side == AFTER && !is_full ? CONTEXT_LINES : 0;
    ARRAY_FOR(change, passage->changes)
        if (change->side == side && (!is_full || change_needs_a_look(change->kind)))
            for (uint32_t number = change->number - MIN(context, change->number - 1);
                 number <= change->number + context; number++)
                TRY(ARRAY_PUSH(numbers, number));
    ARRAY_SORT_DISTINCT(numbers, compare_ids);
    if (numbers.count && side == BEFORE)
        fputs("<div class=\"gap\">In the old file</div>\n", writer->out);
    ARRAY_FOR(number, numbers) {
        if (context && number > numbers.items && number[-1] + 1 != *number)
            fputs("<div class=\"gap\">&vellip;</div>\n", writer->out);
        TRY(write_line(writer, passage, side, *number));
    }
    return NULL;
}

static struct error *write_passage(struct line_writer *writer, uint32_t index)
{
    FILE *out = writer->out;
    const struct changed_passage *passage = &writer->sources->diff->passages.items[index];
    fprintf(out, "<section class=\"card\" id=\"lines-%u\"><header><h2 class=\"mono\">", index);
    changed_passage_write_name(out, passage, escape_markup);
    fputs("</h2><span>", out);
    change_counts_write(out, passage->counts);
    fputs("</span><span class=\"faint push\">", out);
    escape_markup(out, diff_file_path(passage->file));
    fputs("</span></header>\n", out);
    TRY(write_side(writer, passage, AFTER));
    TRY(write_side(writer, passage, BEFORE));
    fputs("</section>\n", out);
    return NULL;
}

struct error *diff_write_html_lines(FILE *out, struct source_shelf *sources)
{
    const struct diff *diff = sources->diff;
    uint32_t count = MIN(diff->passages.count, MOST_PASSAGES);
    if (!count)
        return NULL;
    fputs("<section class=\"card\"><header><h2>Changed lines</h2></header>\n"
          "<div class=\"overview passages\"><table><tbody>\n",
          out);
    for (uint32_t index = 0; index < count; index++) {
        fprintf(out, "<tr><td class=\"mono\"><a href=\"#lines-%u\">", index);
        changed_passage_write_name(out, &diff->passages.items[index], escape_markup);
        fputs("</a></td><td>", out);
        change_counts_write(out, diff->passages.items[index].counts);
        fputs("</td></tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    if (count < diff->passages.count)
        fprintf(out, "<p>And %u more functions. The text and JSON forms have them all.</p>\n",
                diff->passages.count - count);
    fputs("</section>\n", out);
    struct line_writer writer = {.out = out, .sources = sources};
    for (uint32_t index = 0; index < count; index++)
        TRY(write_passage(&writer, index));
    return NULL;
}
