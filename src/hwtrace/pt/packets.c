/* Tells packets apart by their first bytes, as the Intel manual's "Packet Definitions" do. */
#include "hwtrace/pt/packets.h"

#include <string.h>

#include "hwtrace/perf/data.h"

static struct pt_packet decode_cycles(const uint8_t *bytes)
{
    unsigned size = 1;
    /* Erratum SKD007: an OVF may take the place of all but the first byte. */
    bool has_more = bytes[0] & 4 && !(bytes[1] == 0x02 && bytes[2] == 0xf3);
    while (has_more && size < PT_PACKET_MAX_SIZE)
        has_more = bytes[size++] & 1;
    return (struct pt_packet){has_more ? PT_INVALID : PT_NOTE, size, 0};
}

static struct pt_packet decode_extended(const uint8_t *bytes, struct pt_packet_context *context)
{
    static const struct {
        uint8_t kind, size;
    } forms[256] = {
        [0x23] = {PT_PSBEND, 2},      [0xf3] = {PT_OVF, 2},  [0x83] = {PT_STOP, 2},
        [0xa3] = {PT_TNT, 8},         [0x43] = {PT_PIP, 8},  [0x73] = {PT_TMA, 7},
        [0x13] = {PT_CFE, 4},         [0x03] = {PT_NOTE, 4}, /* CBR */
        [0xc8] = {PT_NOTE, 7},                               /* VMCS */
        [0xc3] = {PT_NOTE, 11},                              /* MNT */
        [0x53] = {PT_NOTE, 11},                              /* EVD */
        [0xc2] = {PT_NOTE, 10},                              /* MWAIT */
        [0x22] = {PT_NOTE, 4},                               /* PWRE */
        [0xa2] = {PT_NOTE, 7},                               /* PWRX */
        [0x62] = {PT_NOTE, 2},                               /* EXSTOP */
        [0xe2] = {PT_NOTE_AT_IP, 2},                         /* EXSTOP */
        [0x12] = {PT_NOTE, 6},                               /* PTW */
        [0x32] = {PT_NOTE, 10},                              /* PTW */
        [0x92] = {PT_NOTE_AT_IP, 6},                         /* PTW */
        [0xb2] = {PT_NOTE_AT_IP, 10},                        /* PTW */
        [0x63] = {PT_NOTE, 3},                               /* BBP */
        [0x33] = {PT_NOTE, 2},                               /* BEP */
        [0xb3] = {PT_NOTE_AT_IP, 2},                         /* BEP */
    };
    switch (bytes[1]) {
    case 0x82:
        *context = (struct pt_packet_context){0};
        return (struct pt_packet){memcmp(bytes, PT_SYNC, PT_SYNC_SIZE) ? PT_INVALID : PT_PSB,
                                  PT_SYNC_SIZE, 0};
    case 0x63:
        context->item_size = bytes[2] & 0x80 ? 4 : 8;
        break;
    case 0x33:
    case 0xb3:
    case 0xf3:
        context->item_size = 0;
        break;
    case 0x73: /* Erratum SKZ84: in a guest, a corrupt TMA has a stray byte after it. */
        if (bytes[4] || bytes[6] > 1)
            return (struct pt_packet){PT_NOTE, 8, 0};
        break;
    default:
        break;
    }
    unsigned size = forms[bytes[1]].size ?: 2;
    return (struct pt_packet){forms[bytes[1]].kind, size,
                              pt_payload_at(bytes + 2, size < 10 ? size - 2 : 8)};
}

/* PT_PACKET_MAX_SIZE bytes can be read. */
static struct pt_packet decode(const uint8_t *bytes, struct pt_packet_context *context)
{
    if (pt_is_tip(bytes[0]))
        return pt_decode_address(PT_TIP, bytes, context);
    switch (bytes[0] & 0x1f) {
    case 0x11:
        return pt_decode_address(PT_TIP_PGE, bytes, context);
    case 0x01:
        return pt_decode_address(PT_TIP_PGD, bytes, context);
    case 0x1d:
        return pt_decode_address(PT_FUP, bytes, context);
    default:
        break;
    }
    if (context->item_size && (bytes[0] & 7) == 4) /* BIP */
        return (struct pt_packet){PT_NOTE, 1 + context->item_size, 0};
    if (pt_is_short_tnt(bytes[0]))
        return (struct pt_packet){PT_TNT, 1, bytes[0] >> 1};
    switch (bytes[0]) {
    case 0x00:
        return (struct pt_packet){PT_PAD, 1, 0};
    case 0x02:
        return decode_extended(bytes, context);
    case 0x19:
        return (struct pt_packet){PT_TSC, 8, pt_payload_at(bytes + 1, 7)};
    case 0x59:
        return (struct pt_packet){PT_MTC, 2, bytes[1]};
    case 0x99:
        return (struct pt_packet){PT_MODE, 2, bytes[1]};
    case 0xd9: /* TRIG */
        return (struct pt_packet){bytes[1] & 0x80 ? PT_NOTE_AT_IP : PT_NOTE,
                                  bytes[1] & 0x40 ? 5 : 3, 0};
    default:
        return (bytes[0] & 3) == 3 ? decode_cycles(bytes) : (struct pt_packet){PT_INVALID, 1, 0};
    }
}

struct pt_packet pt_packet_decode(const uint8_t *bytes, size_t available,
                                  struct pt_packet_context *context)
{
    uint8_t padded[PT_PACKET_MAX_SIZE] = {0};
    if (available < sizeof(padded))
        bytes = memcpy(padded, bytes, available);
    return decode(bytes, context);
}

/* The packet before a PSB can end in its pattern, so the PSB is the end of the repetition. */
size_t pt_find_psb(const uint8_t *bytes, size_t size)
{
    const uint8_t *found = memmem(bytes, size, PT_SYNC, PT_SYNC_SIZE);
    if (!found)
        return size;
    size_t start = (size_t)(found - bytes);
    while (start + PT_SYNC_SIZE + 2 <= size && !memcmp(bytes + start + PT_SYNC_SIZE, PT_SYNC, 2))
        start += 2;
    return start;
}
