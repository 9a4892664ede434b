/* Broadcast, allgather and all-to-all, where the core has an algorithm for them. */
#include "api/host.h"
#include "secure_impl.h"

#include <secure_noinline.h>

#define STATE_OF(comm) ((comm)->dev.ch4.netmod.secure.state)

/* A buffer as bytes in one piece: itself, or else a copy. */
struct flat {
    unsigned char* bytes;
    bool is_copy;
};

static size_t size_of(MPI_Aint count, MPI_Datatype type) {
    MPI_Aint size = 0;
    if (count != 0)
        MPIR_Datatype_get_size_macro(type, size);
    return (size_t)(count * size);
}

static void copy_in(const void* buffer, MPI_Aint count, MPI_Datatype type, void* bytes) {
    MPI_Aint packed = 0;
    MPIDI_SECURE_check(
        MPIR_Typerep_pack(buffer, count, type, 0, bytes, (MPI_Aint)size_of(count, type), &packed));
}

static struct flat flatten(const void* buffer, MPI_Aint count, MPI_Datatype type, bool must_copy) {
    int contiguous = 0;
    MPI_Aint lower_bound = 0;
    MPIR_Datatype_is_contig(type, &contiguous);
    if (!contiguous || must_copy)
        return (struct flat){MPIDI_SECURE_allocate(size_of(count, type)), true};
    MPIR_Datatype_get_true_lb(type, &lower_bound);
    return (struct flat){MPIR_get_contig_ptr(buffer, lower_bound), false};
}

/* With a null type, the buffer stays as it is. */
static void unflatten(struct flat flat, void* buffer, MPI_Aint count, MPI_Datatype type) {
    MPI_Aint unpacked = 0;
    if (!flat.is_copy)
        return;
    if (type != MPI_DATATYPE_NULL)
        MPIDI_SECURE_check(MPIR_Typerep_unpack(flat.bytes, (MPI_Aint)size_of(count, type), buffer,
                                               count, type, 0, &unpacked));
    MPL_free(flat.bytes);
}

/* Worlds do not share their maps of nodes. */
bool mpisecure_host_members(void* host, uint32_t* world_ranks, uint32_t* nodes) {
    MPIR_Comm* comm = host;
    for (int rank = 0, index = 0, table = 0; rank < comm->local_size; rank++) {
        MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
        if (table != 0)
            return false;
        world_ranks[rank] = (uint32_t)index;
        nodes[rank] = (uint32_t)MPIR_Process.node_map[index];
    }
    return true;
}

static bool is_ours(MPIR_Comm* comm, const struct mpisecure_shape* shape) {
    if (comm->comm_kind != MPIR_COMM_KIND__INTRACOMM || comm->local_size < 2)
        return false;
    if (STATE_OF(comm) == NULL)
        STATE_OF(comm) = mpisecure_make_comm(&(struct mpisecure_comm_shape){
            comm, comm->context_id, (uint32_t)comm->rank, (uint32_t)comm->local_size});
    return mpisecure_count_collective(STATE_OF(comm), shape);
}

static void run(MPIR_Comm* comm, const struct mpisecure_call* call, MPIR_Errflag_t earlier) {
    /* MPICH reports such an error in a tag's error bits, which our algorithms do not read. */
    if (earlier != MPIR_ERR_NONE)
        mpisecure_host_fail("an earlier step of a collective call failed; most likely the ranks "
                            "gave it different sizes");
    struct mpisecure_collective_op* op = mpisecure_begin_collective(STATE_OF(comm), call);
    while (!mpisecure_step_collective(op))
        MPIDI_SECURE_wait_a_round();
}

int MPIDI_SECURE_bcast(void* buffer, MPI_Aint count, MPI_Datatype type, int root, MPIR_Comm* comm,
                       MPIR_Errflag_t* errflag) {
    struct mpisecure_call call = {
        .shape = {MPISECURE_BCAST, size_of(count, type), (uint32_t)comm->local_size, false},
        .root = (uint32_t)root};
    if (!is_ours(comm, &call.shape))
        return MPID_Bcast(buffer, count, type, root, comm, errflag);
    const struct flat flat = flatten(buffer, count, type, false);
    if (flat.is_copy && comm->rank == root)
        copy_in(buffer, count, type, flat.bytes);
    call.incoming = flat.bytes;
    run(comm, &call, *errflag);
    unflatten(flat, buffer, count, comm->rank == root ? MPI_DATATYPE_NULL : type);
    return MPI_SUCCESS;
}

static struct mpisecure_shape shape_of(enum mpisecure_collective collective, const void* from,
                                       MPI_Aint count, MPI_Datatype type, const MPIR_Comm* comm) {
    return (struct mpisecure_shape){collective, size_of(count, type), (uint32_t)comm->local_size,
                                    from == MPI_IN_PLACE};
}

/* If this rank returned an error instead, its next call would complete the others' present one. */
static void check_sizes(const struct mpisecure_shape* shape, MPI_Aint count, MPI_Datatype type) {
    if (!shape->in_place && size_of(count, type) != shape->block)
        mpisecure_host_fail(
            "this rank gave a collective call different sizes to send and to receive");
}

int MPIDI_SECURE_allgather(const void* from, MPI_Aint from_count, MPI_Datatype from_type, void* to,
                           MPI_Aint count, MPI_Datatype type, MPIR_Comm* comm,
                           MPIR_Errflag_t* errflag) {
    struct mpisecure_call call = {.shape = shape_of(MPISECURE_ALLGATHER, from, count, type, comm)};
    if (!is_ours(comm, &call.shape))
        return MPID_Allgather(from, from_count, from_type, to, count, type, comm, errflag);
    check_sizes(&call.shape, from_count, from_type);
    const struct flat flat = flatten(to, count * comm->local_size, type, false);
    unsigned char* own = flat.bytes + (size_t)comm->rank * call.shape.block;
    MPI_Aint extent = 0;
    MPIR_Datatype_get_extent_macro(type, extent);
    if (!call.shape.in_place)
        copy_in(from, from_count, from_type, own);
    else if (flat.is_copy)
        copy_in((char*)to + comm->rank * count * extent, count, type, own);
    call.incoming = flat.bytes;
    run(comm, &call, *errflag);
    unflatten(flat, to, count * comm->local_size, type);
    return MPI_SUCCESS;
}

int MPIDI_SECURE_alltoall(const void* from, MPI_Aint from_count, MPI_Datatype from_type, void* to,
                          MPI_Aint count, MPI_Datatype type, MPIR_Comm* comm,
                          MPIR_Errflag_t* errflag) {
    struct mpisecure_call call = {.shape = shape_of(MPISECURE_ALLTOALL, from, count, type, comm)};
    if (!is_ours(comm, &call.shape))
        return MPID_Alltoall(from, from_count, from_type, to, count, type, comm, errflag);
    check_sizes(&call.shape, from_count, from_type);
    if (call.shape.in_place) {
        from = to;
        from_count = count;
        from_type = type;
    }
    const struct flat outgoing =
        flatten(from, from_count * comm->local_size, from_type, call.shape.in_place);
    const struct flat incoming = flatten(to, count * comm->local_size, type, false);
    const size_t own = (size_t)comm->rank * call.shape.block;
    if (outgoing.is_copy)
        copy_in(from, from_count * comm->local_size, from_type, outgoing.bytes);
    memcpy(incoming.bytes + own, outgoing.bytes + own, call.shape.block);
    call.outgoing = outgoing.bytes;
    call.incoming = incoming.bytes;
    run(comm, &call, *errflag);
    unflatten(outgoing, NULL, 0, MPI_DATATYPE_NULL);
    unflatten(incoming, to, count * comm->local_size, type);
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_comm_commit_pre_hook(MPIR_Comm* comm) {
    STATE_OF(comm) = NULL;
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_comm_free_hook(MPIR_Comm* comm) {
    mpisecure_free_comm(STATE_OF(comm));
    STATE_OF(comm) = NULL;
    return MPI_SUCCESS;
}
