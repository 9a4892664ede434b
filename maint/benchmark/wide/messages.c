/* Sends and receives. A step is a round trip, or one exchange. */
#include "wide.h"

#include <pthread.h>

#define OUT(state) (state)->outgoing, (state)->bytes, MPI_BYTE
#define IN(state) (state)->incoming, (state)->bytes, MPI_BYTE

typedef void half_trip(struct state*);

static void round_trip(struct state* s, half_trip send, half_trip receive) {
    (s->rank == 0 ? send : receive)(s);
    (s->rank == 0 ? receive : send)(s);
}

static void send_plainly(struct state* s) {
    MPI_Send(OUT(s), s->other, 0, WORLD);
}

static void receive_plainly(struct state* s) {
    MPI_Recv(IN(s), s->other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void send_synchronously(struct state* s) {
    MPI_Ssend(OUT(s), s->other, 0, WORLD);
}

static void send_buffered(struct state* s) {
    MPI_Bsend(OUT(s), s->other, 0, WORLD);
}

static void receive_any(struct state* s) {
    MPI_Status status;
    MPI_Recv(IN(s), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
}

static void probe_and_receive(struct state* s) {
    MPI_Status status;
    MPI_Probe(s->other, 0, WORLD, &status);
    receive_plainly(s);
}

static void match_and_receive(struct state* s) {
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Mprobe(s->other, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(IN(s), &message, MPI_STATUS_IGNORE);
}

static void send_typed(struct state* s) {
    MPI_Send(s->outgoing, 1, s->type, s->other, 0, WORLD);
}

static void receive_typed(struct state* s) {
    MPI_Recv(s->incoming, 1, s->type, s->other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void send_partitions(struct state* s) {
    MPI_Start(&s->requests[0]);
    MPI_Pready_range(0, 7, s->requests[0]);
    MPI_Wait(&s->requests[0], MPI_STATUS_IGNORE); /* NOLINT(*.MPI-Checker): it was started */
}

static void receive_partitions(struct state* s) {
    MPI_Start(&s->requests[1]);
    MPI_Wait(&s->requests[1], MPI_STATUS_IGNORE); /* NOLINT(*.MPI-Checker): it was started */
}

#define ROUND_TRIP(name, send, receive)                                                            \
    static void name(struct state* s) {                                                            \
        round_trip(s, send, receive);                                                              \
    }
ROUND_TRIP(standard, send_plainly, receive_plainly)
ROUND_TRIP(synchronous, send_synchronously, receive_plainly)
ROUND_TRIP(buffered, send_buffered, receive_plainly)
ROUND_TRIP(any_source, send_plainly, receive_any)
ROUND_TRIP(probed, send_plainly, probe_and_receive)
ROUND_TRIP(matched, send_plainly, match_and_receive)
ROUND_TRIP(typed, send_typed, receive_typed)
ROUND_TRIP(partitioned, send_partitions, receive_partitions)

/* The answer's receive is posted before the message leaves. */
static void ready(struct state* s) {
    if (s->rank == 1) {
        receive_plainly(s);
        MPI_Rsend(OUT(s), 0, 0, WORLD);
        return;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(IN(s), 1, 0, WORLD, &request);
    send_plainly(s);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void acknowledge(struct state* s) {
    if (s->rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
}

static void in_a_row(struct state* s) {
    for (int i = 0; i < IN_A_ROW; i++)
        (s->rank == 0 ? send_plainly : receive_plainly)(s);
    acknowledge(s);
}

static void burst(struct state* s) {
    MPI_Request requests[BURST];
    MPI_Status statuses[BURST];
    for (int i = 0; i < BURST; i++) {
        const size_t offset = (size_t)i * (size_t)s->bytes;
        if (s->rank == 0)
            MPI_Isend(s->outgoing + offset, s->bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(s->incoming + offset, s->bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(BURST, requests, statuses);
    acknowledge(s);
}

static void start_exchange(struct state* s, int partner, MPI_Request requests[2]) {
    MPI_Irecv(IN(s), partner, 0, WORLD, &requests[0]);
    MPI_Isend(OUT(s), partner, 0, WORLD, &requests[1]);
}

static void exchange_with(struct state* s, int partner) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    start_exchange(s, partner, requests);
    MPI_Waitall(2, requests, statuses);
}

static void exchange(struct state* s) {
    exchange_with(s, s->other);
}

static void to_self(struct state* s) {
    exchange_with(s, s->rank);
}

static void exchange_by_tests(struct state* s) {
    MPI_Status statuses[2];
    start_exchange(s, s->other, s->requests);
    for (int done = 0; !done;)
        MPI_Testall(2, s->requests, &done, statuses);
}

static void send_and_receive(struct state* s) {
    MPI_Sendrecv(OUT(s), s->other, 0, IN(s), s->other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void replace(struct state* s) {
    MPI_Sendrecv_replace(OUT(s), s->other, 0, s->other, 0, WORLD, MPI_STATUS_IGNORE);
}

static void probe_in_vain(struct state* s) {
    int found = 0;
    MPI_Iprobe(s->other, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

void start_and_wait(struct state* state) {
    const int count = state->requests[1] == MPI_REQUEST_NULL ? 1 : 2;
    MPI_Status statuses[2];
    MPI_Startall(count, state->requests);
    MPI_Waitall(count, state->requests, statuses); /* NOLINT(*.MPI-Checker): they were started */
}

static void attach_buffer(struct state* s) {
    static char buffer[16 << 20];
    static bool attached;
    if (!attached && s->bytes != 0)
        MPI_Buffer_attach(buffer, sizeof buffer);
    attached = true;
}

static void make_persistent(struct state* s) {
    MPI_Recv_init(IN(s), s->other, 0, WORLD, &s->requests[0]);
    MPI_Send_init(OUT(s), s->other, 0, WORLD, &s->requests[1]);
}

static void make_partitioned(struct state* s) {
    MPI_Psend_init(s->outgoing, 8, s->bytes / 8, MPI_BYTE, s->other, 0, WORLD, MPI_INFO_NULL,
                   &s->requests[0]);
    MPI_Precv_init(s->incoming, 8, s->bytes / 8, MPI_BYTE, s->other, 0, WORLD, MPI_INFO_NULL,
                   &s->requests[1]);
}

/* Each of these types holds about that many bytes. */
static void make_vector(struct state* s) {
    MPI_Type_vector(s->doubles, 1, 2, MPI_DOUBLE, &s->type);
    MPI_Type_commit(&s->type);
}

static void make_indexed(struct state* s) {
    const int blocks = s->doubles / 3 + 1;
    int* lengths = allocate(2 * (size_t)blocks * sizeof *lengths);
    for (int i = 0; i < blocks; i++) {
        lengths[i] = 1 + i * 7 % 5;
        lengths[blocks + i] = 6 * i;
    }
    MPI_Type_indexed(blocks, lengths, lengths + blocks, MPI_DOUBLE, &s->type);
    MPI_Type_commit(&s->type);
    free(lengths);
}

static void make_structs(struct state* s) {
    MPI_Datatype one = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(3, (int[]){1, 3, 1}, (MPI_Aint[]){0, 8, 36},
                           (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_FLOAT}, &one);
    MPI_Type_contiguous(s->bytes / 32 + 1, one, &s->type);
    MPI_Type_commit(&s->type);
    MPI_Type_free(&one);
}

static void make_subarray(struct state* s) {
    int side = 1;
    while ((side + 1) * (side + 1) <= s->doubles)
        side++;
    MPI_Type_create_subarray(3, (int[]){side, 3, side + 2}, (int[]){side, 1, side},
                             (int[]){0, 1, 1}, MPI_ORDER_C, MPI_DOUBLE, &s->type);
    MPI_Type_commit(&s->type);
}

static void* make_trips(void* state) {
    const struct state* s = state;
    for (int i = 0; i < IN_A_ROW; i++)
        MPI_Sendrecv(OUT(s), s->other, 0, IN(s), s->other, 0, s->comm, MPI_STATUS_IGNORE);
    return NULL;
}

static void two_threads(struct state* s) {
    struct state second = *s;
    second.comm = WORLD;
    second.incoming += s->bytes;
    pthread_t thread = 0;
    pthread_create(&thread, NULL, make_trips, &second);
    make_trips(s);
    pthread_join(thread, NULL);
}

static void duplicate_world(struct state* s) {
    MPI_Comm_dup(WORLD, &s->comm);
}

const struct test message_tests[] = {
    {"send", standard, NULL},
    {"ssend", synchronous, NULL},
    {"bsend", buffered, attach_buffer},
    {"rsend", ready, NULL},
    {"any-source", any_source, NULL},
    {"sends-in-a-row", in_a_row, NULL},
    {"isend-burst", burst, NULL},
    {"to-self", to_self, NULL},
    {"exchange", exchange, NULL},
    {"exchange-by-tests", exchange_by_tests, NULL},
    {"sendrecv", send_and_receive, NULL},
    {"sendrecv-replace", replace, NULL},
    {"probe", probed, NULL},
    {"mprobe", matched, NULL},
    {"empty-iprobe", probe_in_vain, NULL},
    {"persistent", start_and_wait, make_persistent},
    {"partitioned", partitioned, make_partitioned},
    {"vector", typed, make_vector},
    {"indexed", typed, make_indexed},
    {"struct", typed, make_structs},
    {"subarray", typed, make_subarray},
    {"threads-one", standard, NULL},
    {"threads-two", two_threads, duplicate_world},
    {NULL, NULL, NULL},
};
