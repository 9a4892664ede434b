/* MPI's portable data format: big-endian numbers of fixed sizes, with nothing between them. */
#include "secure_impl.h"
#include "secure_signature.h"

#include <float.h>
#include <typerep_util.h>

/* How a number lies in memory. */
struct layout {
    size_t size;
    bool big_endian;
};

struct conversion {
    const unsigned char* from;
    unsigned char* to;
    bool packs;
};

static MPI_Count basic_size(MPI_Datatype basic) {
    const MPI_Count size = MPII_Typerep_get_basic_size_external32(basic);
    return size > 0 ? size : MPIDI_SECURE_size_of(basic); /* not in the standard's table */
}

MPI_Count MPIDI_SECURE_external32_size(MPI_Datatype type) {
    return MPIDI_SECURE_total(type, basic_size);
}

/* Where a byte is, counted from the least significant one. */
static size_t place_of(size_t byte, struct layout layout) {
    return layout.big_endian ? layout.size - 1 - byte : byte;
}

static void copy_number(unsigned char* to, struct layout to_layout, const unsigned char* from,
                        struct layout from_layout, bool is_signed) {
    const bool negative = is_signed && from[place_of(from_layout.size - 1, from_layout)] > INT8_MAX;
    const unsigned char extension = negative ? UINT8_MAX : 0;
    for (size_t byte = 0; byte < to_layout.size; byte++)
        to[place_of(byte, to_layout)] =
            byte < from_layout.size ? from[place_of(byte, from_layout)] : extension;
}

/* x86's long double has 80 bits, and the format's has 128. False for any other number. */
static bool convert_long_double(MPI_Datatype basic, const struct conversion* at) {
#if LDBL_MANT_DIG == 64
    if (basic != MPI_LONG_DOUBLE && basic != MPI_C_LONG_DOUBLE_COMPLEX &&
        basic != MPI_CXX_LONG_DOUBLE_COMPLEX)
        return false;
    __float128 wide = 0;
    long double narrow = 0;
    const struct layout native = {sizeof wide, false};
    const struct layout external = {sizeof wide, true};
    if (at->packs) {
        memcpy(&narrow, at->from, sizeof narrow);
        wide = narrow;
        copy_number(at->to, external, (const unsigned char*)&wide, native, false);
    } else {
        copy_number((unsigned char*)&wide, native, at->from, external, false);
        narrow = (long double)wide;
        memcpy(at->to, &narrow, sizeof narrow);
    }
    return true;
#else
    return false;
#endif
}

static void convert(MPI_Datatype basic, MPI_Count count, void* state) {
    struct conversion* at = state;
    const bool is_complex = MPII_Typerep_basic_type_is_complex(basic) || basic == MPI_COMPLEX ||
                            basic == MPI_DOUBLE_COMPLEX;
    const bool is_signed = !MPII_Typerep_basic_type_is_unsigned(basic);
    const MPI_Count parts = is_complex ? 2 : 1;
    const struct layout native = {(size_t)(MPIDI_SECURE_size_of(basic) / parts),
                                  __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__};
    const struct layout external = {(size_t)(basic_size(basic) / parts), true};
    const struct layout from = at->packs ? native : external;
    const struct layout to = at->packs ? external : native;
    for (MPI_Count i = 0; i < count * parts; i++) {
        if (!convert_long_double(basic, at))
            copy_number(at->to, to, at->from, from, is_signed);
        at->from += from.size;
        at->to += to.size;
    }
}

int MPIDI_SECURE_pack_external32(const void* data, MPI_Aint count, MPI_Datatype type, void* packed,
                                 MPI_Aint* packed_size) {
    MPI_Aint size = count * MPIDI_SECURE_size_of(type);
    *packed_size = count * MPIDI_SECURE_external32_size(type);
    if (size == 0)
        return MPI_SUCCESS;
    void* native = MPIDI_SECURE_allocate((size_t)size);
    const int error = MPIR_Typerep_pack(data, count, type, 0, native, size, &size);
    struct conversion conversion = {.from = native, .to = packed, .packs = true};
    if (error == MPI_SUCCESS)
        MPIDI_SECURE_each_run(type, count, convert, &conversion);
    MPL_free(native);
    return error;
}

int MPIDI_SECURE_unpack_external32(const void* packed, void* data, MPI_Aint count,
                                   MPI_Datatype type, MPI_Aint* packed_size) {
    MPI_Aint size = count * MPIDI_SECURE_size_of(type);
    *packed_size = count * MPIDI_SECURE_external32_size(type);
    if (size == 0)
        return MPI_SUCCESS;
    void* native = MPIDI_SECURE_allocate((size_t)size);
    struct conversion conversion = {.from = packed, .to = native, .packs = false};
    MPIDI_SECURE_each_run(type, count, convert, &conversion);
    const int error = MPIR_Typerep_unpack(native, size, data, count, type, 0, &size);
    MPL_free(native);
    return error;
}
