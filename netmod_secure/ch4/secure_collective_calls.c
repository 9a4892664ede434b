/* Called in place of MPID_Bcast and the others, which they fall back on. Each describes its
 * arguments to the core. */
#include "secure_collectives.h"

typedef struct MPIDI_SECURE_call call_t;

static struct mpisecure_type type_of(MPI_Datatype handle) {
    struct mpisecure_type type = {.handle = handle, .contiguous = true};
    if (handle == MPI_DATATYPE_NULL)
        return type;
    if (HANDLE_IS_BUILTIN(handle)) {
        type.extent = MPIR_Datatype_get_basic_size(handle);
        type.size = (size_t)type.extent;
        return type;
    }
    MPIR_Datatype* description = NULL;
    MPIR_Datatype_get_ptr(handle, description);
    return (struct mpisecure_type){handle, (size_t)description->size, description->extent,
                                   description->is_contig, description->true_lb};
}

static struct mpisecure_buffer even(const void* address, MPI_Aint count, MPI_Datatype type) {
    if (address == MPI_IN_PLACE || count == 0)
        return (struct mpisecure_buffer){0};
    return (struct mpisecure_buffer){(void*)address, type_of(type), (size_t)count, NULL, NULL};
}

static struct mpisecure_buffer uneven(const void* address, const MPI_Aint* counts,
                                      const MPI_Aint* displacements, MPI_Datatype type) {
    if (address == MPI_IN_PLACE)
        return (struct mpisecure_buffer){0};
    return (struct mpisecure_buffer){(void*)address, type_of(type), 0, counts, displacements};
}

static size_t block_of(const struct mpisecure_buffer* buffer) {
    return buffer->count * buffer->type.size;
}

static void barrier(call_t* call, MPIR_Comm* comm) {
    call->arguments.collective = MPISECURE_BARRIER;
}

static void bcast(call_t* call, void* buffer, MPI_Aint count, MPI_Datatype type, int root,
                  MPIR_Comm* comm) {
    call->arguments = (struct mpisecure_arguments){.collective = MPISECURE_BCAST,
                                                   .root = (uint32_t)root,
                                                   .incoming = even(buffer, count, type)};
    call->arguments.block = block_of(&call->arguments.incoming);
}

static void among_all(call_t* call, enum mpisecure_collective collective, const void* from,
                      MPI_Aint from_count, MPI_Datatype from_type, void* to, MPI_Aint count,
                      MPI_Datatype type) {
    struct mpisecure_arguments* arguments = &call->arguments;
    *arguments = (struct mpisecure_arguments){.collective = collective,
                                              .outgoing = even(from, from_count, from_type),
                                              .incoming = even(to, count, type),
                                              .in_place = from == MPI_IN_PLACE};
    arguments->block = block_of(&arguments->incoming);
    call->has_wrong_sizes =
        !arguments->in_place && block_of(&arguments->outgoing) != arguments->block;
}

static void allgather(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                      void* to, MPI_Aint count, MPI_Datatype type, MPIR_Comm* comm) {
    /* Programs gather short strings into longer places, and MPICH lets them. */
    enum { LARGEST_PADDED = 256 * 1024 - 1 };
    among_all(call, MPISECURE_ALLGATHER, from, from_count, from_type, to, count, type);
    if (block_of(&call->arguments.outgoing) < call->arguments.block &&
        call->arguments.block <= LARGEST_PADDED)
        call->has_wrong_sizes = false;
}

static void alltoall(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                     void* to, MPI_Aint count, MPI_Datatype type, MPIR_Comm* comm) {
    among_all(call, MPISECURE_ALLTOALL, from, from_count, from_type, to, count, type);
}

static void allgatherv(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                       void* to, const MPI_Aint* counts, const MPI_Aint* displacements,
                       MPI_Datatype type, MPIR_Comm* comm) {
    call->arguments =
        (struct mpisecure_arguments){.collective = MPISECURE_ALLGATHER,
                                     .varying = true,
                                     .outgoing = even(from, from_count, from_type),
                                     .incoming = uneven(to, counts, displacements, type),
                                     .in_place = from == MPI_IN_PLACE};
    const size_t ranks = (size_t)comm->local_size;
    size_t total = 0;
    for (size_t rank = 0; rank < ranks; rank++)
        total += (size_t)counts[rank] * call->arguments.incoming.type.size;
    call->arguments.block = (total + ranks - 1) / ranks;
}

static void alltoallv(call_t* call, const void* from, const MPI_Aint* from_counts,
                      const MPI_Aint* from_displacements, MPI_Datatype from_type, void* to,
                      const MPI_Aint* counts, const MPI_Aint* displacements, MPI_Datatype type,
                      MPIR_Comm* comm) {
    call->arguments = (struct mpisecure_arguments){
        .collective = MPISECURE_ALLTOALL,
        .varying = true,
        .outgoing = uneven(from, from_counts, from_displacements, from_type),
        .incoming = uneven(to, counts, displacements, type),
        .in_place = from == MPI_IN_PLACE};
}

/* A gather or a scatter. Gives the buffer with a block for each rank, which only the root has. */
static struct mpisecure_buffer* rooted(call_t* call, enum mpisecure_collective collective,
                                       bool varying, const void* own, MPI_Aint count,
                                       MPI_Datatype type, int root, const MPIR_Comm* comm) {
    struct mpisecure_arguments* arguments = &call->arguments;
    const bool gathers = collective == MPISECURE_GATHER;
    const struct mpisecure_buffer buffer = even(own, count, type);
    *arguments = (struct mpisecure_arguments){.collective = collective,
                                              .varying = varying,
                                              .block = varying ? 0 : block_of(&buffer),
                                              .root = (uint32_t)root,
                                              .in_place = own == MPI_IN_PLACE};
    *(gathers ? &arguments->outgoing : &arguments->incoming) = buffer;
    if (comm->rank != root)
        return NULL;
    return gathers ? &arguments->incoming : &arguments->outgoing;
}

static void gather(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                   void* to, MPI_Aint count, MPI_Datatype type, int root, MPIR_Comm* comm) {
    struct mpisecure_buffer* all =
        rooted(call, MPISECURE_GATHER, false, from, from_count, from_type, root, comm);
    if (all != NULL) {
        *all = even(to, count, type);
        call->arguments.block = block_of(all);
    }
}

static void gatherv(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                    void* to, const MPI_Aint* counts, const MPI_Aint* displacements,
                    MPI_Datatype type, int root, MPIR_Comm* comm) {
    struct mpisecure_buffer* all =
        rooted(call, MPISECURE_GATHER, true, from, from_count, from_type, root, comm);
    if (all != NULL)
        *all = uneven(to, counts, displacements, type);
}

static void scatter(call_t* call, const void* from, MPI_Aint from_count, MPI_Datatype from_type,
                    void* to, MPI_Aint count, MPI_Datatype type, int root, MPIR_Comm* comm) {
    struct mpisecure_buffer* all =
        rooted(call, MPISECURE_SCATTER, false, to, count, type, root, comm);
    if (all != NULL) {
        *all = even(from, from_count, from_type);
        call->arguments.block = block_of(all);
    }
}

static void scatterv(call_t* call, const void* from, const MPI_Aint* from_counts,
                     const MPI_Aint* from_displacements, MPI_Datatype from_type, void* to,
                     MPI_Aint count, MPI_Datatype type, int root, MPIR_Comm* comm) {
    struct mpisecure_buffer* all =
        rooted(call, MPISECURE_SCATTER, true, to, count, type, root, comm);
    if (all != NULL)
        *all = uneven(from, from_counts, from_displacements, from_type);
}

/* Our trees do not keep the order of the ranks. */
static void allreduce(call_t* call, const void* from, void* to, MPI_Aint count, MPI_Datatype type,
                      MPI_Op op, MPIR_Comm* comm) {
    call->arguments = (struct mpisecure_arguments){
        .collective = MPISECURE_ALLREDUCE,
        .operation = op,
        .operation_is_programs = !HANDLE_IS_BUILTIN(op),
        .outgoing = even(from == MPI_IN_PLACE ? to : from, count, type),
        .incoming = even(to, count, type),
        .in_place = from == MPI_IN_PLACE};
    call->arguments.block = block_of(&call->arguments.outgoing);
    call->not_ours = !MPIR_Op_is_commutative(op);
}

static void reduce(call_t* call, const void* from, void* to, MPI_Aint count, MPI_Datatype type,
                   MPI_Op op, int root, MPIR_Comm* comm) {
    allreduce(call, from, to, count, type, op, comm);
    call->arguments.collective = MPISECURE_REDUCE;
    call->arguments.root = (uint32_t)root;
    if (comm->rank != root)
        call->arguments.incoming = (struct mpisecure_buffer){0};
}

static void scan(call_t* call, const void* from, void* to, MPI_Aint count, MPI_Datatype type,
                 MPI_Op op, MPIR_Comm* comm) {
    allreduce(call, from, to, count, type, op, comm);
    call->arguments.collective = MPISECURE_SCAN;
}

static void exscan(call_t* call, const void* from, void* to, MPI_Aint count, MPI_Datatype type,
                   MPI_Op op, MPIR_Comm* comm) {
    allreduce(call, from, to, count, type, op, comm);
    call->arguments.collective = MPISECURE_EXSCAN;
}

static void reduce_scatter_block(call_t* call, const void* from, void* to, MPI_Aint count,
                                 MPI_Datatype type, MPI_Op op, MPIR_Comm* comm) {
    allreduce(call, from, to, count, type, op, comm);
    call->arguments.collective = MPISECURE_REDUCE_SCATTER;
}

static void reduce_scatter(call_t* call, const void* from, void* to, const MPI_Aint* counts,
                           MPI_Datatype type, MPI_Op op, MPIR_Comm* comm) {
    reduce_scatter_block(call, from, to, counts[comm->rank], type, op, comm);
    struct mpisecure_arguments* arguments = &call->arguments;
    arguments->varying = true;
    arguments->outgoing = uneven(arguments->in_place ? to : from, counts, NULL, type);
    size_t total = 0;
    for (int rank = 0; rank < comm->local_size; rank++)
        total += (size_t)counts[rank] * arguments->outgoing.type.size;
    arguments->block = total / (size_t)comm->local_size;
}

static bool has_tuning_file(void) {
    return MPIR_CVAR_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0' ||
           MPIR_CVAR_CH4_COLL_SELECTION_TUNING_JSON_FILE[0] != '\0';
}

static size_t size_of(MPI_Aint count, MPI_Datatype type) {
    return (size_t)count * (count != 0 ? type_of(type).size : 0);
}

/* MPICH's own choice for the next three has more steps than a short message needs. */
static int flat_bcast(void* buffer, MPI_Aint count, MPI_Datatype type, int root, MPIR_Comm* comm,
                      MPIR_Errflag_t* errflag) {
    enum { MOST_RANKS = 7, LARGEST = 12287 };
    const size_t size = size_of(count, type);
    return (size != 0 && (comm->local_size <= MOST_RANKS || size <= LARGEST)
                ? MPIR_Bcast_intra_binomial
                : MPIR_Bcast_impl)(buffer, count, type, root, comm, errflag);
}

/* Halving the data saves less than its further steps cost. With two ranks it saves only sums. */
static bool is_short_sum(MPI_Aint count, MPI_Datatype type, const MPIR_Comm* comm) {
    enum { LARGEST = 2048, LARGEST_FOR_TWO = 65536 };
    const size_t size = size_of(count, type);
    return size != 0 && size <= (comm->local_size == 2 ? LARGEST_FOR_TWO : LARGEST);
}

static int flat_reduce(const void* from, void* to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                       int root, MPIR_Comm* comm, MPIR_Errflag_t* errflag) {
    return (is_short_sum(count, type, comm) ? MPIR_Reduce_intra_binomial : MPIR_Reduce_impl)(
        from, to, count, type, op, root, comm, errflag);
}

static int flat_allreduce(const void* from, void* to, MPI_Aint count, MPI_Datatype type, MPI_Op op,
                          MPIR_Comm* comm, MPIR_Errflag_t* errflag) {
    return (is_short_sum(count, type, comm)
                ? MPIR_Allreduce_intra_recursive_doubling
                : MPIR_Allreduce_impl)(from, to, count, type, op, comm, errflag);
}

#define LIST(...) __VA_ARGS__
/* Whether the user has named one of MPICH's algorithms. */
#define IS_NAMED(NAME)                                                                             \
    (MPIR_CVAR_##NAME##_INTRA_ALGORITHM != MPIR_CVAR_##NAME##_INTRA_ALGORITHM_auto)
/* On an intercommunicator, other arguments count. */
#define DESCRIBE(name, ...)                                                                        \
    call_t call = {.not_ours =                                                                     \
                       comm->comm_kind != MPIR_COMM_KIND__INTRACOMM || comm->local_size < 2};      \
    if (!call.not_ours)                                                                            \
    name(&call, __VA_ARGS__)

#define THREE_FORMS(Name, name, NAME, parameters, arguments)                                       \
    WITH_FLAT(MPIR_##Name##_impl, Name, name, NAME, parameters, arguments)

/* On a flat communicator, ch4 would only choose its way through empty levels. */
#define WITH_FLAT(flat, Name, name, NAME, parameters, arguments)                                   \
    __typeof__(MPID_##Name) MPIDI_SECURE_##Name;                                                   \
    int MPIDI_SECURE_##Name(LIST parameters, MPIR_Errflag_t* errflag) {                            \
        DESCRIBE(name, LIST arguments);                                                            \
        if (MPIDI_SECURE_run_collective(&call, comm, IS_NAMED(NAME), *errflag))                    \
            return call.error;                                                                     \
        if (call.is_flat && !IS_NAMED(NAME) && !has_tuning_file())                                 \
            return flat(LIST arguments, errflag);                                                  \
        return MPID_##Name(LIST arguments, errflag);                                               \
    }                                                                                              \
    TWO_FORMS(Name, name, NAME, parameters, arguments)

#define TWO_FORMS(Name, name, NAME, parameters, arguments)                                         \
    __typeof__(MPID_I##name) MPIDI_SECURE_I##name;                                                 \
    int MPIDI_SECURE_I##name(LIST parameters, MPIR_Request** request) {                            \
        DESCRIBE(name, LIST arguments);                                                            \
        if (MPIDI_SECURE_request_collective(&call, comm, IS_NAMED(I##NAME), MPISECURE_NONBLOCKING, \
                                            request))                                              \
            return MPI_SUCCESS;                                                                    \
        return MPID_I##name(LIST arguments, request);                                              \
    }                                                                                              \
    __typeof__(MPID_##Name##_init) MPIDI_SECURE_##Name##_init;                                     \
    int MPIDI_SECURE_##Name##_init(LIST parameters, MPIR_Info* info, MPIR_Request** request) {     \
        DESCRIBE(name, LIST arguments);                                                            \
        if (MPIDI_SECURE_request_collective(&call, comm, IS_NAMED(I##NAME), MPISECURE_PERSISTENT,  \
                                            request))                                              \
            return MPI_SUCCESS;                                                                    \
        return MPID_##Name##_init(LIST arguments, info, request);                                  \
    }

/* clang-format off */
#define FROM const void* from, MPI_Aint from_count, MPI_Datatype from_type
#define FROM_V const void* from, const MPI_Aint* from_counts, const MPI_Aint* from_displacements, \
    MPI_Datatype from_type
#define TO void* to, MPI_Aint count, MPI_Datatype type
#define TO_V void* to, const MPI_Aint* counts, const MPI_Aint* displacements, MPI_Datatype type

WITH_FLAT(MPIR_Barrier_intra_dissemination, Barrier, barrier, BARRIER, (MPIR_Comm* comm), (comm))
WITH_FLAT(flat_bcast, Bcast, bcast, BCAST, (TO, int root, MPIR_Comm* comm),
          (to, count, type, root, comm))
THREE_FORMS(Allgather, allgather, ALLGATHER, (FROM, TO, MPIR_Comm* comm),
            (from, from_count, from_type, to, count, type, comm))
THREE_FORMS(Allgatherv, allgatherv, ALLGATHERV, (FROM, TO_V, MPIR_Comm* comm),
            (from, from_count, from_type, to, counts, displacements, type, comm))
THREE_FORMS(Alltoall, alltoall, ALLTOALL, (FROM, TO, MPIR_Comm* comm),
            (from, from_count, from_type, to, count, type, comm))
THREE_FORMS(Alltoallv, alltoallv, ALLTOALLV, (FROM_V, TO_V, MPIR_Comm* comm),
            (from, from_counts, from_displacements, from_type, to, counts, displacements, type, comm))
THREE_FORMS(Gather, gather, GATHER, (FROM, TO, int root, MPIR_Comm* comm),
            (from, from_count, from_type, to, count, type, root, comm))
THREE_FORMS(Gatherv, gatherv, GATHERV, (FROM, TO_V, int root, MPIR_Comm* comm),
            (from, from_count, from_type, to, counts, displacements, type, root, comm))
THREE_FORMS(Scatter, scatter, SCATTER, (FROM, TO, int root, MPIR_Comm* comm),
            (from, from_count, from_type, to, count, type, root, comm))
THREE_FORMS(Scatterv, scatterv, SCATTERV, (FROM_V, TO, int root, MPIR_Comm* comm),
            (from, from_counts, from_displacements, from_type, to, count, type, root, comm))
WITH_FLAT(flat_reduce, Reduce, reduce, REDUCE,
          (const void* from, TO, MPI_Op op, int root, MPIR_Comm* comm),
          (from, to, count, type, op, root, comm))
WITH_FLAT(flat_allreduce, Allreduce, allreduce, ALLREDUCE,
          (const void* from, TO, MPI_Op op, MPIR_Comm* comm), (from, to, count, type, op, comm))
#define SUM(counts) const void* from, void* to, counts, MPI_Datatype type, MPI_Op op, MPIR_Comm* comm
WITH_FLAT(MPIR_Scan_intra_recursive_doubling, Scan, scan, SCAN, (SUM(MPI_Aint count)),
          (from, to, count, type, op, comm))
THREE_FORMS(Exscan, exscan, EXSCAN, (SUM(MPI_Aint count)), (from, to, count, type, op, comm))
TWO_FORMS(Reduce_scatter_block, reduce_scatter_block, REDUCE_SCATTER_BLOCK, (SUM(MPI_Aint count)),
          (from, to, count, type, op, comm))
TWO_FORMS(Reduce_scatter, reduce_scatter, REDUCE_SCATTER, (SUM(const MPI_Aint* counts)),
          (from, to, counts, type, op, comm))
/* clang-format on */
