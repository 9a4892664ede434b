/* The operations and basic types of accumulates. Only describe_effect is not for any thread. */
#include "rma.h"

/* MPI's pairs of a value and an index that have padding. The wire has them without. */
struct pair {
    MPI_Datatype type;
    size_t value_size;
    size_t index_at;
};

#define PAIR(type, Value)                                                                          \
    { type, sizeof(Value), MPL_MAX(sizeof(Value), sizeof(int)) }
static const struct pair pairs[] = {PAIR(MPI_FLOAT_INT, float), PAIR(MPI_DOUBLE_INT, double),
                                    PAIR(MPI_LONG_INT, long), PAIR(MPI_SHORT_INT, short),
                                    PAIR(MPI_LONG_DOUBLE_INT, long double)};

static const struct pair* pair_of(MPI_Datatype type) {
    for (size_t index = 0; index < sizeof pairs / sizeof *pairs; index++)
        if (pairs[index].type == type)
            return &pairs[index];
    return NULL;
}

static MPI_Op op_of(const struct mpisecure_effect* effect) {
    return MPI_MAX - 1 + effect->operation;
}

static size_t size_of_basic(MPI_Datatype type) {
    return HANDLE_IS_BUILTIN(type) ? (size_t)MPIR_Datatype_get_basic_size(type)
                                   : pair_of(type)->value_size + sizeof(int);
}

__attribute__((noinline)) static int look_up_effect(MPI_Op op, MPI_Datatype type,
                                                    struct mpisecure_effect* effect) {
    const bool combines = op != MPI_REPLACE && op != MPI_NO_OP;
    MPI_Datatype basic = type;
    if (!HANDLE_IS_BUILTIN(type) && pair_of(type) == NULL) {
        const MPIR_Datatype* derived = NULL;
        MPIR_Datatype_get_ptr(type, derived);
        basic = derived->basic_type;
        if (!HANDLE_IS_BUILTIN(basic) && pair_of(basic) == NULL) {
            if (combines)
                return MPIDI_SECURE_error(
                    MPI_ERR_TYPE, "an accumulate's datatype must be made of one predefined type");
            basic = MPI_BYTE;
        }
    }
    effect->operation = combines ? (uint8_t)(op - MPI_MAX + 1) : MPISECURE_REPLACE;
    effect->type = (uint32_t)basic;
    effect->element = (uint16_t)size_of_basic(basic);
    return combines ? MPIR_OP_HDL_TO_DTYPE_FN(op)(basic) : MPI_SUCCESS;
}

/* Programs repeat one operation on one predefined type. */
int describe_effect(MPI_Op op, MPI_Datatype type, struct mpisecure_effect* effect) {
    static MPI_Op latest_op = MPI_OP_NULL;
    static struct mpisecure_effect latest;
    if (op != latest_op || (uint32_t)type != latest.type) {
        const int error = look_up_effect(op, type, &latest);
        latest_op = error == MPI_SUCCESS ? op : MPI_OP_NULL;
        if (error != MPI_SUCCESS)
            return error;
    }
    *effect =
        (struct mpisecure_effect){effect->action, latest.operation, latest.element, latest.type};
    return MPI_SUCCESS;
}

/* The origin has made the same checks, so this makes no error code unless that is faulty. */
size_t mpisecure_upcall_element_size(const struct mpisecure_effect* effect) {
    const MPI_Datatype type = (MPI_Datatype)effect->type;
    const MPI_Op op = op_of(effect);
    if ((!HANDLE_IS_BUILTIN(type) && pair_of(type) == NULL) ||
        size_of_basic(type) > MPISECURE_LARGEST_ELEMENT ||
        (effect->operation != MPISECURE_REPLACE &&
         (op >= MPI_REPLACE || MPIR_OP_HDL_TO_DTYPE_FN(op)(type) != MPI_SUCCESS)))
        return 0;
    return size_of_basic(type);
}

static void accumulate_pairs(MPIR_op_function* apply, const struct pair* pair, const char* operand,
                             char* elements, size_t size) {
    const size_t value = pair->value_size;
    for (size_t at = 0; at < size; at += value + sizeof(int)) {
        long double in[2];
        long double in_out[2];
        MPI_Aint one = 1;
        MPI_Datatype type = pair->type;
        memcpy(in, operand + at, value);
        memcpy((char*)in + pair->index_at, operand + at + value, sizeof(int));
        memcpy(in_out, elements + at, value);
        memcpy((char*)in_out + pair->index_at, elements + at + value, sizeof(int));
        apply(in, in_out, &one, &type);
        memcpy(elements + at, in_out, value);
        memcpy(elements + at + value, (char*)in_out + pair->index_at, sizeof(int));
    }
}

#ifdef __x86_64__
enum { VECTOR = 32 };

/* Sums are what programs accumulate, and MPICH is built for processors with half as wide vectors.
 */
__attribute__((target("avx2"))) static bool add_widely(MPI_Datatype type, const char* operand,
                                                       char* elements, size_t size) {
    /* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type */
#define ADD(Item)                                                                                  \
    for (size_t at = 0; at < size; at += VECTOR) {                                                 \
        typedef Item Vector __attribute__((vector_size(VECTOR), aligned(1), may_alias));           \
        *(Vector*)(elements + at) += *(const Vector*)(operand + at);                               \
    }                                                                                              \
    return true
    /* NOLINTEND(bugprone-macro-parentheses) */
    switch (type) {
    case MPI_DOUBLE:
        ADD(double);
    case MPI_FLOAT:
        ADD(float);
    case MPI_INT:
    case MPI_INT32_T:
        ADD(uint32_t);
    case MPI_LONG:
    case MPI_LONG_LONG:
    case MPI_INT64_T:
        ADD(uint64_t);
    default:
        return false;
    }
}
#endif

void mpisecure_upcall_accumulate(const struct mpisecure_effect* effect, const void* operand,
                                 void* elements, size_t size) {
    MPIR_op_function* apply = MPIR_OP_HDL_TO_FN(op_of(effect));
    MPI_Datatype type = (MPI_Datatype)effect->type;
#ifdef __x86_64__
    const size_t in_vectors = size / VECTOR * VECTOR;
    if (in_vectors != 0 && op_of(effect) == MPI_SUM && __builtin_cpu_supports("avx2") &&
        add_widely(type, operand, elements, in_vectors)) {
        operand = (const char*)operand + in_vectors;
        elements = (char*)elements + in_vectors;
        size -= in_vectors;
    }
#endif
    MPI_Aint count = size == effect->element ? 1 : (MPI_Aint)(size / effect->element);
    if (HANDLE_IS_BUILTIN(type))
        apply((void*)operand, elements, &count, &type);
    else
        accumulate_pairs(apply, pair_of(type), operand, elements, size);
}
