/* Instructions as the processor's branch tracers see them. */
#pragma once

enum transfer {
    TRANSFER_NONE,
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_BRANCH,
    TRANSFER_INDIRECT_JUMP,
    TRANSFER_INDIRECT_CALL,
    TRANSFER_RETURN,
    TRANSFER_FAR, /* into or out of the kernel, or to another segment */
};
