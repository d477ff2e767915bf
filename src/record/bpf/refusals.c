/*
 * Whether the kernel arms a probe depends only on the instruction's form, so one site of each form
 * is armed and read back. Reading them all would cost as much again as the target's exec.
 */
#include "record/bpf/refusals.h"

#include "cfg/instruction.h"

/* Any value that is no site, so that the probe program counts nothing. */
static const union cookie idle_cookie = {.site = UINT32_MAX};

struct forms {
    struct map index_of;
    id_array first_site; /* for each form */
    uint32_t *form_of;   /* for each site */
    bool *is_armed;      /* for each form */
};

static void free_forms(struct forms *forms)
{
    map_free(&forms->index_of);
    free(forms->first_site.items);
    free(forms->form_of);
    free(forms->is_armed);
}

static struct error *group_by_form(const struct probed_module *module, struct forms *forms)
{
    TRY(ALLOCATE(forms->form_of, module->plan->sites.count));
    for (uint32_t site = 0; site < module->plan->sites.count; site++) {
        size_t available = 0;
        const uint8_t *bytes =
            binary_bytes_at(module->binary, module->plan->sites.items[site].address, &available);
        uint64_t form = instruction_form(bytes, available);
        if (map_get(&forms->index_of, form) == NO_ID) {
            TRY(map_put(&forms->index_of, form, forms->first_site.count));
            TRY(ARRAY_PUSH(forms->first_site, site));
        }
        forms->form_of[site] = map_get(&forms->index_of, form);
    }
    return ALLOCATE(forms->is_armed, forms->first_site.count);
}

struct error *find_refusals(struct probes *probes, int program)
{
    struct probed_module *module = probes->module;
    CLEANUP(free_forms) struct forms forms = {0};
    TRY(group_by_form(module, &forms));
    AUTO_FREE struct link_probes *link = malloc(sizeof(*link));
    if (!link)
        return error_no_memory();
    for (uint32_t first = 0; first < forms.first_site.count; first += link->count) {
        for (link->count = 0;
             link->count < LINK_MAX_PROBES && first + link->count < forms.first_site.count;
             link->count++) {
            link->offsets[link->count] =
                probes_offset_of(probes, forms.first_site.items[first + link->count]);
            link->cookies[link->count] = idle_cookie.value;
        }
        TRY(keeper_try(probes->keeper, program, probes->file, link, forms.is_armed + first));
    }
    for (uint32_t site = 0; site < module->plan->sites.count; site++) {
        module->tally.is_unarmed[site] = !forms.is_armed[forms.form_of[site]];
        probes->refused += module->tally.is_unarmed[site];
    }
    return NULL;
}
