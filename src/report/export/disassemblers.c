/* drcov and module+offset: the covered blocks, for the coverage plug-ins of disassemblers. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/digits.h"
#include "base/file.h"
#include "report/export/export.h"

/* One reader takes an entry's size as signed, and its module id too. */
enum {
    DRCOV_MAX_SIZE = INT16_MAX,
    DRCOV_MAX_MODULES = INT16_MAX,
};

struct drcov_entry {
    uint32_t offset;
    uint16_t size, module;
};

static struct error *count_entries(const struct module *module, uint64_t *count)
{
    const struct graph *graph = module->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (!state_is_covered(module->states[id]))
            continue;
        if (block->address < graph->base || block->address + block->size - graph->base > UINT32_MAX)
            return error_new(ERROR_LIMIT,
                             "%s has code more than 4 GiB from its start, which drcov cannot hold. "
                             "Use --format modoff",
                             module->path);
        *count += howmany((uint64_t)block->size, DRCOV_MAX_SIZE);
    }
    return NULL;
}

static void write_entries(FILE *out, const struct module *module, uint16_t index)
{
    const struct graph *graph = module->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        if (!state_is_covered(module->states[id]))
            continue;
        for (uint64_t done = 0; done < block->size; done += DRCOV_MAX_SIZE) {
            struct drcov_entry entry = {block->address - graph->base + done,
                                        MIN(block->size - done, DRCOV_MAX_SIZE), index};
            fwrite_unlocked(&entry, sizeof(entry), 1, out);
        }
    }
}

struct error *export_drcov(FILE *out, const struct export_job *job)
{
    if (job->modules.count > DRCOV_MAX_MODULES)
        return error_new(ERROR_LIMIT, "drcov holds up to %d modules. Choose some with -m",
                         DRCOV_MAX_MODULES);
    uint64_t count = 0;
    for (uint32_t index = 0; index < job->modules.count; index++)
        TRY(count_entries(export_module(job, index), &count));
    export_warn_of_doubt(job, "drcov shows them as not covered");

    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: ucov\nModule Table: version 2, count %u\n"
            "Columns: id, base, end, entry, path\n",
            job->modules.count);
    for (uint32_t index = 0; index < job->modules.count; index++) {
        const struct module *module = export_module(job, index);
        fprintf(out, "%u, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x0000000000000000, ", index,
                module->graph->base, module->graph->end);
        /* Readers split rows at a comma and a space; a comma alone may stay. */
        export_print_field(out, module->path, strstr(module->path, ", ") ? "," : "");
        putc('\n', out);
    }
    fprintf(out, "BB Table: %" PRIu64 " bbs\n", count);
    for (uint32_t index = 0; index < job->modules.count; index++)
        write_entries(out, export_module(job, index), index);
    return NULL;
}

struct error *export_modoff(FILE *out, const struct export_job *job)
{
    export_warn_of_doubt(job, "modoff shows them as not covered");
    if (job->modules.count > 1)
        observer_notice(job->observer,
                        "the output mixes %u modules, which bncov cannot tell apart. "
                        "-m chooses one",
                        job->modules.count);
    for (uint32_t index = 0; index < job->modules.count; index++) {
        const struct module *module = export_module(job, index);
        for (uint32_t id = 0; id < module->graph->blocks.count; id++) {
            if (!state_is_covered(module->states[id]))
                continue;
            export_print_field(out, path_file_name(module->path), "");
            putc_unlocked('+', out);
            print_hex(out, module->graph->blocks.items[id].address - module->graph->base);
            putc_unlocked('\n', out);
        }
    }
    return NULL;
}
