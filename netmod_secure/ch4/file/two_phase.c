/* Collective reads and writes. If the ranks' data is interleaved, a few aggregators do the system
 * calls for all. In a round, each aggregator has one window of the file, and the windows lie side
 * by side. The ranks say which pieces of each window are theirs, and then the data moves.
 *
 * A step never waits. A rank that has failed still takes every step, and all learn of it at the
 * end. */
#include "transfer.h"

enum { LIST_TAG, DATA_TAG };

/* What a rank tells all others at the start. */
struct claim {
    struct piece range;
    MPI_Offset file_size; /* for a read */
    MPI_Offset keeps_apart;
};

/* What a rank tells another about a round. */
struct notice {
    MPI_Offset pieces;
    MPI_Offset next_position; /* of its data after this round, or INT64_MAX */
};

/* A rank's pieces in one window: `count` places in the window, and then as many sizes. */
struct list {
    MPI_Aint* numbers;
    MPI_Aint count;
    MPI_Offset bytes;
};

typedef void step(struct transfer*, struct exchange*);

struct exchange {
    step* next_step; /* taken when all requests are complete */
    MPIR_Request** requests;
    int request_count;

    struct claim claim;
    struct claim* claims;
    int aggregator_count;
    int own_window; /* -1 unless this rank is an aggregator */
    MPI_Offset window_size;
    MPI_Offset round_start;
    MPI_Offset round_bytes; /* of this rank's data */
    struct notice* told;
    struct notice* heard;
    struct list* own_lists; /* one for each aggregator */
    struct list* lists;     /* one for each rank */
};

static step announce_round;

static void* zeroed(int count, size_t size) {
    return memset(MPIDI_SECURE_allocate((size_t)count * size), 0, (size_t)count * size);
}

static MPIR_Request** new_request(struct exchange* exchange) {
    return &exchange->requests[exchange->request_count++];
}

static void start_message(struct transfer* transfer, bool sends, void* data, MPI_Aint count,
                          MPI_Datatype type, int rank, int tag) {
    MPIR_Comm* comm = transfer->file->comm;
    MPIR_Request** request = new_request(transfer->exchange);
    MPIDI_SECURE_check(
        sends ? MPID_Isend(data, count, type, rank, tag, comm, MPIR_CONTEXT_INTRA_PT2PT, request)
              : MPID_Irecv(data, count, type, rank, tag, comm, MPIR_CONTEXT_INTRA_PT2PT, request));
}

static MPI_Offset window_start(const struct exchange* exchange, int window) {
    MPI_Offset start = 0;
    return __builtin_add_overflow(exchange->round_start, window * exchange->window_size, &start)
               ? INT64_MAX
               : start;
}

/* How many of the transfer's bytes lie before a position. */
static MPI_Offset bytes_before(const struct transfer* transfer, MPI_Offset position) {
    if (transfer->size == 0)
        return 0;
    const MPI_Offset bytes = view_bytes_before(&transfer->file->view, position) - transfer->index;
    return MPL_MAX(0, MPL_MIN(bytes, transfer->size));
}

static struct list list_own_pieces(const struct transfer* transfer, MPI_Offset start,
                                   MPI_Offset end) {
    const MPI_Offset skipped = bytes_before(transfer, start);
    struct list list = {.bytes = bytes_before(transfer, end) - skipped};
    if (list.bytes == 0)
        return list;
    const struct view_cursor first =
        view_cursor_at(&transfer->file->view, transfer->index + skipped);
    struct view_cursor cursor = first;
    for (MPI_Offset left = list.bytes; left > 0; list.count++)
        left -= view_next(&cursor, left).size;
    list.numbers = MPIDI_SECURE_allocate(2 * (size_t)list.count * sizeof *list.numbers);
    cursor = first;
    for (MPI_Offset i = 0, left = list.bytes; left > 0; i++) {
        const struct piece piece = view_next(&cursor, left);
        list.numbers[i] = piece.position - start;
        list.numbers[list.count + i] = piece.size;
        left -= piece.size;
    }
    return list;
}

static void clear_lists(struct list* lists, int count) {
    for (int i = 0; i < count; i++) {
        MPL_free(lists[i].numbers);
        lists[i] = (struct list){0};
    }
}

/* The part of the window that the lists touch. */
static struct piece used_part(const struct exchange* exchange, int ranks) {
    MPI_Offset start = exchange->window_size;
    MPI_Offset end = 0;
    for (const struct list* list = exchange->lists; list < exchange->lists + ranks; list++) {
        for (MPI_Aint i = 0; i < list->count; i++) {
            const MPI_Aint place = list->numbers[i];
            const MPI_Aint size = list->numbers[list->count + i];
            if (place < 0 || size <= 0 || size > exchange->window_size - place)
                mpisecure_upcall_fail("the ranks' collective calls on a file do not match");
            start = MPL_MIN(start, place);
            end = MPL_MAX(end, place + size);
        }
    }
    return (struct piece){start, MPL_MAX(0, end - start)};
}

/* The window's bytes, and after them a mark for each that some rank reads or writes. */
static char* window_of(const struct transfer* transfer) {
    return room_for(&transfer->file->window, 2 * (size_t)transfer->exchange->window_size);
}

/* Between the window and the file. */
static void move_window(struct transfer* transfer, struct exchange* exchange) {
    const int ranks = transfer->file->comm->local_size;
    const struct piece used = used_part(exchange, ranks);
    if (used.size == 0)
        return;
    char* window = window_of(transfer);
    char* marks = window + exchange->window_size;
    const MPI_Offset start = window_start(exchange, exchange->own_window);
    DROP_MPI_LOCK();
    memset(marks + used.position, 0, (size_t)used.size);
    for (const struct list* list = exchange->lists; list < exchange->lists + ranks; list++)
        for (MPI_Aint i = 0; i < list->count; i++)
            memset(marks + list->numbers[i], 1, (size_t)list->numbers[list->count + i]);

    struct disk_access access = disk_begin(&transfer->file->disk, transfer->writes,
                                           (struct piece){start + used.position, used.size});
    const char* end = marks + used.position + used.size;
    for (const char* run = marks + used.position; run != NULL && !access.stopped;) {
        const char* hole = memchr(run, 0, (size_t)(end - run));
        const MPI_Offset size = (hole != NULL ? hole : end) - run;
        disk_add(&access, (struct piece){start + (run - marks), size}, window + (run - marks));
        run = hole != NULL ? memchr(hole, 1, (size_t)(end - hole)) : NULL;
    }
    disk_flush(&access);
    /* A read stops with no error if the file has shrunk since the ranks claimed their parts. */
    const bool stopped = access.stopped;
    const int error = disk_end(&access);
    TAKE_MPI_LOCK();
    if (stopped && !transfer->writes)
        memset(window + used.position, 0, (size_t)used.size);
    if (transfer->error == 0)
        transfer->error = error != 0 || !stopped ? error : ENODATA;
}

static void end_round(struct transfer* transfer, struct exchange* exchange) {
    MPIR_Comm* comm = transfer->file->comm;
    if (transfer->writes)
        move_window(transfer, exchange);
    else if (exchange->round_bytes > 0)
        stream_commit(&transfer->stream, exchange->round_bytes);
    transfer->moved += exchange->round_bytes;
    clear_lists(exchange->own_lists, exchange->aggregator_count);
    clear_lists(exchange->lists, comm->local_size);

    MPI_Offset next = INT64_MAX;
    for (int rank = 0; rank < comm->local_size; rank++)
        next = MPL_MIN(next, exchange->heard[rank].next_position);
    if (next == INT64_MAX) {
        MPIDI_SECURE_check(MPIR_Iallreduce(MPI_IN_PLACE, &transfer->error, 1, MPI_INT, MPI_MAX,
                                           comm, new_request(exchange)));
        return;
    }
    /* Rounds in which nobody has data are left out. */
    const MPI_Offset round_size = exchange->aggregator_count * exchange->window_size;
    exchange->round_start = next - (next - exchange->round_start) % round_size;
    exchange->next_step = announce_round;
}

static void exchange_data(struct transfer* transfer, struct exchange* exchange) {
    MPI_File file = transfer->file;
    if (transfer->writes)
        used_part(exchange, file->comm->local_size); /* checks the lists before data follows them */
    else
        move_window(transfer, exchange);
    for (int rank = 0; rank < file->comm->local_size; rank++) {
        const struct list* list = &exchange->lists[rank];
        if (list->count == 0)
            continue;
        MPI_Datatype pieces = MPI_DATATYPE_NULL;
        MPIDI_SECURE_check(MPIR_Type_create_hindexed_large_impl(
            list->count, list->numbers + list->count, list->numbers, MPI_BYTE, &pieces));
        MPIDI_SECURE_check(MPIR_Type_commit_impl(&pieces));
        start_message(transfer, !transfer->writes, window_of(transfer), 1, pieces, rank, DATA_TAG);
        MPIR_Type_free_impl(&pieces);
    }
    exchange->next_step = end_round;
    if (exchange->round_bytes == 0)
        return;
    char* data = transfer->writes ? stream_take(&transfer->stream, exchange->round_bytes)
                                  : stream_reserve(&transfer->stream, exchange->round_bytes);
    for (int window = 0; window < exchange->aggregator_count; window++) {
        const MPI_Offset bytes = exchange->own_lists[window].bytes;
        if (bytes > 0)
            start_message(transfer, transfer->writes, data, bytes, MPI_BYTE,
                          file->aggregators[window], DATA_TAG);
        data += bytes;
    }
}

static void exchange_lists(struct transfer* transfer, struct exchange* exchange) {
    for (int rank = 0; rank < transfer->file->comm->local_size; rank++) {
        struct list* list = &exchange->lists[rank];
        list->count = exchange->heard[rank].pieces;
        if (list->count == 0)
            continue;
        list->numbers = MPIDI_SECURE_allocate(2 * (size_t)list->count * sizeof *list->numbers);
        start_message(transfer, false, list->numbers, 2 * list->count, MPI_AINT, rank, LIST_TAG);
    }
    for (int window = 0; window < exchange->aggregator_count; window++) {
        const struct list* list = &exchange->own_lists[window];
        if (list->count > 0)
            start_message(transfer, true, list->numbers, 2 * list->count, MPI_AINT,
                          transfer->file->aggregators[window], LIST_TAG);
    }
    exchange->next_step = exchange_data;
}

static void announce_round(struct transfer* transfer, struct exchange* exchange) {
    MPI_File file = transfer->file;
    const MPI_Offset after =
        bytes_before(transfer, window_start(exchange, exchange->aggregator_count));
    const MPI_Offset next =
        after < transfer->size ? view_position(&file->view, transfer->index + after) : INT64_MAX;
    exchange->round_bytes = after - transfer->moved;
    for (int rank = 0; rank < file->comm->local_size; rank++)
        exchange->told[rank] = (struct notice){0, next};
    for (int window = 0; window < exchange->aggregator_count; window++) {
        exchange->own_lists[window] = list_own_pieces(transfer, window_start(exchange, window),
                                                      window_start(exchange, window + 1));
        exchange->told[file->aggregators[window]].pieces = exchange->own_lists[window].count;
    }
    MPIDI_SECURE_check(MPIR_Ialltoall(exchange->told, 2, MPI_OFFSET, exchange->heard, 2, MPI_OFFSET,
                                      file->comm, new_request(exchange)));
    exchange->next_step = exchange_lists;
}

static void prepare_rounds(struct transfer* transfer, struct exchange* exchange, MPI_Offset start,
                           MPI_Offset end) {
    MPI_File file = transfer->file;
    const int ranks = file->comm->local_size;
    const int count = exchange->aggregator_count = file->hints[HINT_AGGREGATORS];
    const MPI_Offset largest = file->hints[HINT_WINDOW_SIZE];
    MPI_Offset stripe = file->hints[HINT_STRIPE_SIZE];
    if (stripe == 0 || stripe > largest)
        stripe = 1;
    exchange->round_start = start - start % stripe;
    const MPI_Offset stripes = (end - 1 - exchange->round_start) / stripe / count + 1;
    exchange->window_size = MPL_MIN(stripes, largest / stripe) * stripe;
    exchange->own_window = -1;
    for (int window = 0; window < count; window++)
        if (file->aggregators[window] == file->comm->rank)
            exchange->own_window = window;
    exchange->told = zeroed(ranks, sizeof *exchange->told);
    exchange->heard = zeroed(ranks, sizeof *exchange->heard);
    exchange->lists = zeroed(ranks, sizeof *exchange->lists);
    exchange->own_lists = zeroed(count, sizeof *exchange->own_lists);
    file->holds_others_writes |= transfer->writes;
    exchange->next_step = announce_round;
}

static void choose_method(struct transfer* transfer, struct exchange* exchange) {
    MPI_File file = transfer->file;
    const int choice = file->hints[transfer->writes ? HINT_AGGREGATE_WRITES : HINT_AGGREGATE_READS];
    MPI_Offset start = INT64_MAX;
    MPI_Offset end = 0;
    MPI_Offset file_size = 0;
    bool interleaved = false;
    bool apart = choice == CHOICE_DISABLE || file->disk.atomic;
    for (int rank = 0; rank < file->comm->local_size; rank++) {
        const struct claim* claim = &exchange->claims[rank];
        file_size = MPL_MAX(file_size, claim->file_size);
        if (claim->range.size == 0)
            continue;
        apart |= claim->keeps_apart != 0;
        interleaved |= claim->range.position < end;
        start = MPL_MIN(start, claim->range.position);
        end = MPL_MAX(end, claim->range.position + claim->range.size);
    }
    if (!transfer->writes)
        end = MPL_MIN(end, file_size);
    if (apart || start >= end || (choice == CHOICE_AUTOMATIC && !interleaved)) {
        DROP_MPI_LOCK();
        transfer_alone(transfer);
        TAKE_MPI_LOCK();
        return;
    }
    transfer->size = bytes_before(transfer, end);
    prepare_rounds(transfer, exchange, start, end);
}

static void claim_range(struct transfer* transfer, struct exchange* exchange) {
    MPI_File file = transfer->file;
    const int ranks = file->comm->local_size;
    struct claim* claim = &exchange->claim;
    claim->range = transfer_range(transfer);
    claim->keeps_apart = !file->view.rising || !file->disk.regular;
    if (!transfer->writes) {
        DROP_MPI_LOCK();
        claim->keeps_apart |= disk_size(&file->disk, &claim->file_size) != 0;
        TAKE_MPI_LOCK();
    }
    exchange->requests = zeroed(2 * ranks, sizeof(MPIR_Request*));
    exchange->claims = zeroed(ranks, sizeof *claim);
    MPIDI_SECURE_check(MPIR_Iallgather(claim, sizeof *claim, MPI_BYTE, exchange->claims,
                                       sizeof *claim, MPI_BYTE, file->comm, new_request(exchange)));
    exchange->next_step = choose_method;
}

static bool requests_are_complete(struct exchange* exchange) {
    for (; exchange->request_count > 0; exchange->request_count--) {
        MPIR_Request* request = exchange->requests[exchange->request_count - 1];
        if (!MPIR_Request_is_complete(request))
            return false;
        MPIDI_SECURE_check(request->status.MPI_ERROR);
        MPIR_Request_free(request);
    }
    return true;
}

bool two_phase_step(struct transfer* transfer) {
    if (transfer->exchange == NULL) {
        transfer->exchange = zeroed(1, sizeof *transfer->exchange);
        transfer->exchange->next_step = claim_range;
    }
    struct exchange* exchange = transfer->exchange;
    for (;;) {
        if (!requests_are_complete(exchange))
            return false;
        step* next_step = exchange->next_step;
        if (next_step == NULL)
            break;
        exchange->next_step = NULL;
        next_step(transfer, exchange);
    }
    MPL_free(exchange->requests);
    MPL_free(exchange->claims);
    MPL_free(exchange->told);
    MPL_free(exchange->heard);
    MPL_free(exchange->own_lists);
    MPL_free(exchange->lists);
    MPL_free(exchange);
    return true;
}
