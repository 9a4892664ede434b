/* The predefined reductions on the new datatypes. */
#include "operations.h"
#include "datatypes.h"
#include "mpich5.h"

#include <float.h>

#if LDBL_MANT_DIG == 113
typedef long double quadruple;
#else
typedef __float128 quadruple;
#endif
typedef __int128 int128;
typedef unsigned __int128 uint128;

/* Numbers of 16 bits are worked on as floats, since not every compiler has their types. A float
 * has more than twice their digits, so rounding twice gives what rounding once would. */
static float float_of(uint32_t bits) {
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static uint32_t bits_of(float number) {
    uint32_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* To the nearest, and to the even one at a tie. */
static uint32_t round_off(uint32_t bits, unsigned places) {
    return (bits + (1U << (places - 1)) - 1 + ((bits >> places) & 1)) >> places;
}

static float from_bfloat(uint16_t bits) {
    return float_of((uint32_t)bits << 16);
}

static uint16_t to_bfloat(float number) {
    enum { NOT_A_NUMBER = 0x7fc0 };
    return __builtin_isnan(number) ? NOT_A_NUMBER : (uint16_t)round_off(bits_of(number), 16);
}

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NOT_A_NUMBER = 0x7e00,
    HALF_LEAST_NORMAL = 0x0400,
    EXTRA_DIGITS = 13,
    EXTRA_BIAS = 112 << 23,
};

static float from_half(uint16_t bits) {
    const uint32_t magnitude = bits & (HALF_SIGN - 1U);
    float number = float_of((magnitude << EXTRA_DIGITS) + EXTRA_BIAS);
    if (magnitude < HALF_LEAST_NORMAL)
        number = (float)magnitude * 0x1p-24F;
    else if (magnitude >= HALF_INFINITY)
        number = magnitude == HALF_INFINITY ? __builtin_inff() : __builtin_nanf("");
    return (bits & HALF_SIGN) != 0 ? -number : number;
}

static uint16_t to_half(float number) {
    if (__builtin_isnan(number))
        return HALF_NOT_A_NUMBER;
    const float size = __builtin_fabsf(number);
    /* Adding 0.5 rounds to a multiple of 2^-24, which is the step between subnormal numbers. */
    const uint32_t magnitude = size < 0x1p-14F
                                   ? bits_of(size + 0.5F) - bits_of(0.5F)
                                   : round_off(bits_of(size) - EXTRA_BIAS, EXTRA_DIGITS);
    return (uint16_t)(MPL_MIN(magnitude, HALF_INFINITY) | (bits_of(number) >> 16 & HALF_SIGN));
}

#define SAME(number) (number)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types */
/* Sets each item of `in_out` to `result`, an expression of `a` and `b`. Buffers may be packed, so
 * items are copied. */
#define CASE(operation, Item, ...)                                                                 \
    case operation:                                                                                \
        for (size_t at = 0; at < count * sizeof(Item); at += sizeof(Item)) {                       \
            Item a;                                                                                \
            Item b;                                                                                \
            memcpy(&a, in_out + at, sizeof a);                                                     \
            memcpy(&b, in + at, sizeof b);                                                         \
            a = (Item)(__VA_ARGS__);                                                               \
            memcpy(in_out + at, &a, sizeof a);                                                     \
        }                                                                                          \
        return true;

/* Each gives false if the type lacks the operation. */
#define REDUCTION(name, cases)                                                                     \
    __attribute__((noinline)) static bool name(MPI_Op op, const char* in, char* in_out,            \
                                               size_t count) {                                     \
        switch (op) { cases default : return false; }                                              \
    }

#define REAL_CASES(from, to)                                                                       \
    CASE(MPI_MAX, uint16_t, from(a) > from(b) ? a : b)                                             \
    CASE(MPI_MIN, uint16_t, from(a) < from(b) ? a : b)                                             \
    CASE(MPI_SUM, uint16_t, to(from(a) + from(b)))                                                 \
    CASE(MPI_PROD, uint16_t, to(from(a) * from(b)))

#define COMPLEX_CASES(Item, from, to)                                                              \
    CASE(MPI_SUM, Item, (Item){to(from(a.re) + from(b.re)), to(from(a.im) + from(b.im))})          \
    CASE(MPI_PROD, Item,                                                                           \
         (Item){to(from(a.re) * from(b.re) - from(a.im) * from(b.im)),                             \
                to(from(a.re) * from(b.im) + from(a.im) * from(b.re))})

#define LOGICAL_CASES(Item)                                                                        \
    CASE(MPI_LAND, Item, a != 0 && b != 0)                                                         \
    CASE(MPI_LOR, Item, a != 0 || b != 0)                                                          \
    CASE(MPI_LXOR, Item, (a != 0) != (b != 0))

#define INTEGER_CASES                                                                              \
    CASE(MPI_MAX, int128, a > b ? a : b)                                                           \
    CASE(MPI_MIN, int128, a < b ? a : b)                                                           \
    CASE(MPI_SUM, uint128, a + b)                                                                  \
    CASE(MPI_PROD, uint128, a* b)                                                                  \
    CASE(MPI_BAND, uint128, a& b)                                                                  \
    CASE(MPI_BOR, uint128, a | b)                                                                  \
    CASE(MPI_BXOR, uint128, a ^ b)

typedef struct {
    uint16_t re, im;
} complex4;
typedef struct {
    quadruple re, im;
} complex32;

REDUCTION(reduce_half, REAL_CASES(from_half, to_half))
REDUCTION(reduce_bfloat, REAL_CASES(from_bfloat, to_bfloat))
REDUCTION(reduce_complex4, COMPLEX_CASES(complex4, from_half, to_half))
REDUCTION(reduce_complex32, COMPLEX_CASES(complex32, SAME, SAME))
REDUCTION(reduce_integer16, INTEGER_CASES)
REDUCTION(reduce_logical1, LOGICAL_CASES(uint8_t))
REDUCTION(reduce_logical2, LOGICAL_CASES(uint16_t))
REDUCTION(reduce_logical4, LOGICAL_CASES(uint32_t))
REDUCTION(reduce_logical8, LOGICAL_CASES(uint64_t))
REDUCTION(reduce_logical16, LOGICAL_CASES(uint128))

/* False if the type is not new, or lacks the operation. */
__attribute__((always_inline)) static inline bool
reduce(MPI_Op op, MPI_Datatype type, const void* in, void* in_out, size_t count) {
    switch (type) {
    case TYPE_REAL2:
    case TYPE_FLOAT16:
        return reduce_half(op, in, in_out, count);
    case TYPE_BFLOAT16:
        return reduce_bfloat(op, in, in_out, count);
    case TYPE_COMPLEX4:
        return reduce_complex4(op, in, in_out, count);
    case TYPE_COMPLEX32:
        return reduce_complex32(op, in, in_out, count);
    case TYPE_INTEGER16:
        return reduce_integer16(op, in, in_out, count);
    case TYPE_LOGICAL1:
        return reduce_logical1(op, in, in_out, count);
    case TYPE_LOGICAL2:
        return reduce_logical2(op, in, in_out, count);
    case TYPE_LOGICAL4:
        return reduce_logical4(op, in, in_out, count);
    case TYPE_LOGICAL8:
        return reduce_logical8(op, in, in_out, count);
    case TYPE_LOGICAL16:
        return reduce_logical16(op, in, in_out, count);
    default:
        return false;
    }
}

/* clang-format off */
#define EACH_OPERATION(DO)                                                                         \
    DO(MAX, MAXF) DO(MIN, MINF) DO(SUM, SUM) DO(PROD, PROD) DO(LAND, LAND) DO(LOR, LOR)            \
    DO(LXOR, LXOR) DO(BAND, BAND) DO(BOR, BOR) DO(BXOR, BXOR)
/* clang-format on */

#define DEFINE(op, own)                                                                            \
    static void apply_##op(void* in, void* in_out, MPI_Aint* count, MPI_Datatype* type) {          \
        if (!reduce(MPI_##op, *type, in, in_out, (size_t)*count))                                  \
            MPIR_##own(in, in_out, count, type);                                                   \
    }                                                                                              \
    static int check_##op(MPI_Datatype type) {                                                     \
        return reduce(MPI_##op, type, NULL, NULL, 0) ? MPI_SUCCESS                                 \
                                                     : MPIR_##own##_check_dtype(type);             \
    }
EACH_OPERATION(DEFINE)

#define INSTALL(op, own)                                                                           \
    MPIR_OP_HDL_TO_FN(MPI_##op) = apply_##op;                                                      \
    MPIR_OP_HDL_TO_DTYPE_FN(MPI_##op) = check_##op;
/* NOLINTEND(bugprone-macro-parentheses) */

static int refuse_equal(MPI_Datatype type) {
    return MPIDI_SECURE_error(MPI_ERR_UNSUPPORTED_OPERATION,
                              "mpich-secure does not support MPICH's extension MPIX_EQUAL");
}

void extend_operations(void) {
    enum { MPIX_EQUAL = 0x5800000f };
    EACH_OPERATION(INSTALL)
    MPIR_OP_HDL_TO_DTYPE_FN(MPIX_EQUAL) = refuse_equal;
}
