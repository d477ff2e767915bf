/* The first word of injected code's settings, by which ucov finds them in its data. */
#pragma once

#define SETTINGS_PLACEHOLDER 0x766f63756b726f66
