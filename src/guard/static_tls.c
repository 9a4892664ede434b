#include "guard/static_tls.h"

#include "guard/restart.h"
#include "guard/system.h"

/* glibc reads every variable of this name, and skips a tunable that it does not know. */
#define RESTART_SETTING "GLIBC_TUNABLES=mpisecure.guard=1:glibc.rtld.optional_static_tls="
#define DIGITS "000000000000"

enum { SPARE_TLS = 1024 }; /* glibc keeps nearly twice this, partly for dlopen */

static size_t reserved;
static size_t needed;

void guard_note_restart(void) {
    static char restarted[] = "MPISECURE_GUARD_RESTARTED=1";
    for (char** entry = guard_environment; *entry != NULL; entry++) {
        const char* digit = guard_after(*entry, RESTART_SETTING "0x");
        if (digit == NULL)
            continue;
        for (reserved = 0; *digit != '\0'; digit++)
            reserved = reserved * 16 + (size_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
        /* Not removed: some programs look for the auxiliary vector behind the last variable. */
        *entry = restarted;
    }
}

static void restart_with(size_t room) {
    static char setting[] = RESTART_SETTING "0x" DIGITS;
    for (size_t place = 1; place < sizeof DIGITS; place++, room /= 16)
        setting[sizeof setting - 1 - place] = "0123456789abcdef"[room % 16];
    guard_restart_with(setting, NULL);
}

/* If the restart fails, the loader says what is wrong. */
void guard_reserve_static_tls(size_t size) {
    needed += size;
    if (needed > reserved + SPARE_TLS)
        restart_with(needed + SPARE_TLS);
}
