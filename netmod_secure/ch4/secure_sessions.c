/* Whether a process's last finalize ends MPI.
 *
 * MPI ends on all ranks at once, so that finalize waits for the others. But one of them may still
 * have a session open, and be waiting for this rank to open its next. So a call that needs other
 * ranks tells one of them, and a rank that is told returns from finalize with MPI still running.
 * It tells the next when it makes that call itself. */
#include "api/host.h"
#include "secure_impl.h"

enum announcement { NEW_COMMUNICATOR, WORLD_INIT };
enum { KEY_SIZE = 32 };

static struct mpisecure_envelope envelope_of(enum announcement announcement, int source) {
    return (struct mpisecure_envelope){
        .context = MPIDI_SECURE_ANNOUNCEMENT_CONTEXT, .source = source, .tag = (int)announcement};
}

static void announce(enum announcement announcement, int to) {
    const struct mpisecure_envelope envelope = envelope_of(announcement, MPIR_Process.rank);
    const struct mpisecure_data nothing = {NULL, 0, NULL};
    MPIR_Request_free(MPIDI_SECURE_start_send(mpisecure_peer_of_rank((uint32_t)to), &envelope,
                                              &nothing, false, NULL));
}

static bool was_announced(enum announcement announcement) {
    const struct mpisecure_envelope pattern = envelope_of(announcement, MPISECURE_ANY);
    struct mpisecure_status unused;
    return mpisecure_probe(&pattern, &unused);
}

/* The receive leaves only the announcements of calls that this rank has yet to make. */
static void announce_communicator(int to, int from) {
    const struct mpisecure_envelope pattern = envelope_of(NEW_COMMUNICATOR, from);
    const struct mpisecure_data nothing = {NULL, 0, NULL};
    MPIR_Request_free(MPIDI_SECURE_start_receive(&pattern, &nothing, NULL));
    announce(NEW_COMMUNICATOR, to);
}

static int world_rank_at(const MPIR_Group* group, int step) {
    return (int)group->lrank_to_lpid[(group->rank + group->size + step) % group->size].lpid;
}

void MPIDI_SECURE_announce_group(const MPIR_Group* group) {
    for (int rank = 0; rank < group->size; rank++)
        if (group->lrank_to_lpid[rank].lpid >= (uint64_t)MPIR_Process.size)
            return; /* it came from a communicator, so its members have sessions open */
    if (group->size > 1 && group->rank != MPI_UNDEFINED)
        announce_communicator(world_rank_at(group, 1), world_rank_at(group, -1));
}

void MPIDI_SECURE_announce_to_leader(int world_rank) {
    announce_communicator(world_rank, world_rank);
}

void MPIDI_SECURE_announce_world_init(void) {
    announce(WORLD_INIT, (MPIR_Process.rank + 1) % MPIR_Process.size);
}

static const char* session_key_of(int rank, char key[KEY_SIZE]) {
    (void)snprintf(key, KEY_SIZE, "secure-session-%d", rank);
    return key;
}

void MPIDI_SECURE_note_start_by_session(void) {
    char key[KEY_SIZE];
    if (MPIR_Process.size > 1 && !mpisecure_host_put(session_key_of(MPIR_Process.rank, key), "1"))
        mpisecure_host_fail("the process manager refused to note this rank's session");
}

/* An MPI_Init that itself starts MPI announces nothing, so that it makes no connection. */
static bool previous_rank_started_by_world_init(void) {
    const int rank = (MPIR_Process.rank + MPIR_Process.size - 1) % MPIR_Process.size;
    char key[KEY_SIZE];
    char value[KEY_SIZE];
    return MPIR_Process.size > 1 &&
           !mpisecure_host_get((uint32_t)rank, session_key_of(rank, key), value, sizeof value);
}

bool MPIDI_SECURE_wait_for_end(bool world_was_initialized) {
    if (!world_was_initialized && previous_rank_started_by_world_init())
        return false;
    while (!was_announced(NEW_COMMUNICATOR) &&
           (world_was_initialized || !was_announced(WORLD_INIT))) {
        if (mpisecure_try_stop())
            return true;
        mpisecure_progress();
    }
    return false;
}
