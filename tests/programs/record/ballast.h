/* With -DBALLAST a program has many probes: arming takes a while, and the recording is large. */
#pragma once

#include "../work.h"

#ifdef BALLAST
ASSEMBLE(ballast, ".rept 10000\n" X86_OR_ARM("test %eax, %eax; jz 1f; inc %eax",
                                             "cbz w0, 1f; add w0, w0, 1") "\n1:\n.endr\nret");
#endif
