/* With -DBALLAST a program has many probes: arming takes a while, and the recording is large. */
#pragma once

#include "../work.h"

#ifdef BALLAST
ASSEMBLE(ballast, ".rept 10000; test %eax, %eax; jz 1f; inc %eax; 1:; .endr; ret");
#endif
