/* What is asked about datatypes, their portable format, and the operations on them. */
#include "check.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

struct record {
    short small;
    double real;
    int whole;
};

static MPI_Datatype record_type(void) {
    const MPI_Aint places[] = {offsetof(struct record, small), offsetof(struct record, real),
                               offsetof(struct record, whole)};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places,
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE, MPI_INT}, &type);
    MPI_Type_commit(&type);
    return type;
}

static int elements_in(int bytes, MPI_Datatype type) {
    MPI_Status status;
    int elements = 0;
    MPI_Status_set_elements(&status, MPI_BYTE, bytes);
    MPI_Get_elements(&status, type, &elements);
    return elements;
}

/* Of a struct of `inner` and a char, whose end the count must not miss. */
static void check_elements(MPI_Datatype inner, int elements) {
    int bytes = 0;
    MPI_Datatype outer;
    MPI_Type_size(inner, &bytes);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4096},
                           (MPI_Datatype[]){inner, MPI_CHAR}, &outer);
    MPI_Type_commit(&outer);
    CHECK(elements_in(bytes, outer) == elements);
    CHECK(elements_in(2 * bytes + 2, outer) == 2 * elements + 2);
    MPI_Type_free(&outer);
}

static void count_elements(void) {
    const MPI_Datatype record = record_type();
    MPI_Datatype type;
    CHECK(elements_in(14 + 10, record) == 5);
    CHECK(elements_in(12 + 8, MPI_DOUBLE_INT) == 3);
    check_elements(MPI_SHORT_INT, 2);
    MPI_Type_vector(2, 3, 4, record, &type);
    check_elements(type, 18);
    MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_C, record,
                             &type);
    check_elements(type, 18);
    MPI_Type_create_darray(2, 1, 1, (int[]){8}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){1},
                           (int[]){2}, MPI_ORDER_C, record, &type);
    check_elements(type, 12);
    MPI_Type_create_struct_c(2, (MPI_Count[]){2, 1}, (MPI_Count[]){0, 8},
                             (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &type);
    check_elements(type, 3);
}

static void partial_element(void) {
    MPI_Datatype ints;
    MPI_Type_contiguous(4, MPI_INT, &ints);
    MPI_Type_commit(&ints);
    CHECK(elements_in(8, ints) == 2);
    CHECK(elements_in(9, ints) == MPI_UNDEFINED);
    CHECK(elements_in(14 + 3, record_type()) == MPI_UNDEFINED);
}

static void large_status(void) {
    const MPI_Count many = (MPI_Count)5 << 31;
    MPI_Status status = {0};
    MPI_Count elements = 0;
    MPI_Status_set_elements_x(&status, MPI_DOUBLE, many);
    MPI_Get_elements_x(&status, MPI_DOUBLE, &elements);
    CHECK(elements == many);
}

static void decode_large(void) {
    MPI_Datatype type;
    MPI_Datatype inner;
    MPI_Count counts[3];
    int n = 0;
    MPI_Type_vector_c(3, (MPI_Count)INT_MAX + 1, (MPI_Count)INT_MAX + 9, MPI_SHORT_INT, &type);
    MPI_Type_get_contents_c(type, 0, 0, 3, 1, NULL, NULL, counts, &inner);
    CHECK(counts[0] == 3 && counts[2] == (MPI_Count)INT_MAX + 9 && inner == MPI_SHORT_INT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(class_of(MPI_Type_get_envelope(type, &n, &n, &n, &n)) == MPI_ERR_TYPE);
}

/* The data must pack to exactly these bytes, and unpack to the same data. */
static void check_external(const void* data, int count, MPI_Datatype type, const char* hex) {
    unsigned char packed[64] = {0};
    char text[2 * sizeof packed + 1] = "";
    MPI_Aint bytes = 0;
    MPI_Aint position = 0;
    MPI_Pack_external_size("external32", count, type, &bytes);
    MPI_Pack_external("external32", data, count, type, packed, sizeof packed, &position);
    for (MPI_Aint i = 0; i < position; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", packed[i]);
    CHECK(position == bytes && strcmp(text, hex) == 0);

    long double back[8] = {0};
    unsigned char again[sizeof packed] = {0};
    position = 0;
    MPI_Unpack_external("external32", packed, bytes, &position, back, count, type);
    CHECK(position == bytes);
    position = 0;
    MPI_Pack_external("external32", back, count, type, again, sizeof again, &position);
    CHECK(memcmp(packed, again, sizeof packed) == 0);
}

static void external_structs(void) {
    const struct record records[] = {{1, 2.0, 3}, {-1, -2.0, 4}};
    check_external(records, 2, record_type(),
                   "0001400000000000000000000003"
                   "ffffc00000000000000000000004");
    const struct {
        long value;
        int place;
    } pair = {-2, 9};
    check_external(&pair, 1, MPI_LONG_INT, "fffffffe00000009");
    check_external((int[]){1, 2}, 1, MPI_2INT, "0000000100000002");
}

static void external_numbers(void) {
    check_external((long double[]){-1.5L}, 1, MPI_LONG_DOUBLE, "bfff8000000000000000000000000000");
    check_external((float[]){1, 2}, 1, MPI_C_FLOAT_COMPLEX, "3f80000040000000");
    check_external(L"a\x20ac", 2, MPI_WCHAR, "006120ac");
    if (MPI_COMPLEX != MPI_DATATYPE_NULL)
        check_external((float[]){1, 2}, 1, MPI_COMPLEX, "3f80000040000000");

    const unsigned char high[] = {0xff, 0xff, 0xff, 0xfe};
    unsigned long positive = 0;
    long negative = 0;
    MPI_Unpack_external("external32", high, 4, &(MPI_Aint){0}, &positive, 1, MPI_UNSIGNED_LONG);
    MPI_Unpack_external("external32", high, 4, &(MPI_Aint){0}, &negative, 1, MPI_LONG);
    CHECK(positive == 0xfffffffe && negative == -2);

    MPI_Datatype large;
    MPI_Aint bytes = 0;
    MPI_Type_contiguous(INT_MAX, MPI_INT, &large);
    MPI_Type_commit(&large);
    MPI_Pack_external_size("external32", 1, large, &bytes);
    CHECK(bytes == 4 * (MPI_Aint)INT_MAX);
}

/* Rank 0 gives all ones, which is the largest unsigned number and a negative signed one. */
static void integer_operations(void) {
    const struct {
        MPI_Datatype type;
        bool is_signed;
    } integers[] = {
        {MPI_UNSIGNED_CHAR, false},
        {MPI_UNSIGNED_SHORT, false},
        {MPI_UNSIGNED, false},
        {MPI_UNSIGNED_LONG, false},
        {MPI_UNSIGNED_LONG_LONG, false},
        {MPI_UINT8_T, false},
        {MPI_UINT16_T, false},
        {MPI_UINT32_T, false},
        {MPI_UINT64_T, false},
        {MPI_SIGNED_CHAR, true},
        {MPI_SHORT, true},
        {MPI_INT, true},
        {MPI_LONG, true},
        {MPI_LONG_LONG, true},
        {MPI_INT8_T, true},
        {MPI_INT64_T, true},
    };
    const uint64_t mine = rank == 0 ? UINT64_MAX : 0x0202020202020202;
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        int bytes = 0;
        MPI_Type_size(integers[i].type, &bytes);
        const uint64_t ones = UINT64_MAX >> (64 - 8 * bytes);
        const uint64_t twos = 0x0202020202020202 & ones;
        const struct {
            MPI_Op op;
            uint64_t result;
        } operations[] = {
            {MPI_MAX, integers[i].is_signed ? twos : ones},
            {MPI_MIN, integers[i].is_signed ? ones : twos},
            {MPI_LAND, 1},
            {MPI_LOR, 1},
            {MPI_LXOR, (uint64_t)size % 2},
            {MPI_BAND, twos},
        };
        for (size_t j = 0; j < COUNT_OF(operations); j++) {
            uint64_t result = 0;
            MPI_Allreduce(&mine, &result, 1, integers[i].type, operations[j].op, WORLD);
            CHECK(result == operations[j].result);
        }
    }
}

static void accumulate_pairs(void) {
    struct pair {
        short value;
        int place;
    } targets[4] = {{9, -1}, {9, -1}, {9, -1}, {9, -1}};
    const struct pair mine[2] = {{5, rank}, {(short)-rank, rank}};
    struct pair before[2];
    MPI_Datatype evens;
    MPI_Win window;
    MPI_Type_vector(2, 1, 2, MPI_SHORT_INT, &evens);
    MPI_Type_commit(&evens);
    MPI_Win_create(targets, sizeof targets, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(mine, 2, MPI_SHORT_INT, before, 2, MPI_SHORT_INT, 0, 0, 1, evens, MPI_MINLOC,
                       window);
    MPI_Win_fence(0, window);
    CHECK(before[0].value == 9 || before[0].value == 5);
    if (rank == 0) {
        CHECK(targets[0].value == 5 && targets[0].place == 0 && targets[1].value == 9);
        CHECK(targets[2].value == 1 - size && targets[2].place == size - 1);
    }
    MPI_Win_free(&window);
}

static void get_strided_by_request(void) {
    int exposed[5] = {rank, -1, rank + 10, -1, rank + 20};
    int in[5] = {0};
    MPI_Datatype evens;
    MPI_Win window;
    MPI_Request request;
    MPI_Type_vector(3, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    MPI_Rget(in, 1, evens, size - 1, 0, 1, evens, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in[0] == size - 1 && in[1] == 0 && in[4] == size + 19);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"count-elements", count_elements},
        {"partial-element", partial_element},
        {"large-status", large_status},
        {"decode-large", decode_large},
        {"external-structs", external_structs},
        {"external-numbers", external_numbers},
        {"integer-operations", integer_operations},
        {"accumulate-pairs", accumulate_pairs},
        {"get-strided-by-request", get_strided_by_request},
    };
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
