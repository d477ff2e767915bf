/*
 * libipt_blocks TRACE [FILE OFFSET SIZE ADDRESS]...: decodes raw PT with libipt's block decoder,
 * and prints how many instructions ran.
 */
#include <err.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t count_instructions(struct pt_block_decoder *decoder)
{
    uint64_t count = 0;
    int status = pt_blk_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_block block = {0};
        status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event))
                                            : pt_blk_next(decoder, &block, sizeof(block));
        count += block.ninsn;
    }
    if (status != -pte_eos)
        errx(1, "%s", pt_errstr(pt_errcode(status)));
    return count;
}

int main(int argc, char **argv)
{
    int trace = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    if (trace < 0)
        err(1, "cannot open the trace");
    size_t size = (size_t)lseek(trace, 0, SEEK_END);
    struct pt_config config;
    pt_config_init(&config);
    config.begin = mmap(NULL, size, PROT_READ, MAP_PRIVATE, trace, 0);
    config.end = config.begin + size;
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    pt_iscache_set_limit(cache, UINT64_MAX); /* or else it drops its own cache of blocks */
    for (char **word = argv + 2; word + 4 <= argv + argc; word += 4) {
        int section = pt_iscache_add_file(cache, word[0], strtoull(word[1], NULL, 0),
                                          strtoull(word[2], NULL, 0), strtoull(word[3], NULL, 0));
        if (pt_image_add_cached(pt_blk_get_image(decoder), cache, section, NULL) < 0)
            errx(1, "cannot add %s", word[0]);
    }
    printf("%" PRIu64 "\n", count_instructions(decoder));
    return 0;
}
