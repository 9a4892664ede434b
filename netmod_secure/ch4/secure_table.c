/* ch4's table of netmod functions, which MPICH generates from its list of them. */
#define NETMOD_DISABLE_INLINES
#include "netmod_inline.h" /* first, or it would count as a system header and go unchecked */

#include <../secure/func_table.c> /* NOLINT(bugprone-suspicious-include) */
