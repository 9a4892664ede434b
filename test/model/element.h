// The unit of a type signature, and what each reduction does to it. The model holds data as
// elements packed end to end, with no padding.
#pragma once

#include "random.h"

#include <mpi.h>

namespace model {

// The last two are user-defined, and work on each byte. `compose` does not commute.
enum class Op {
    sum,
    prod,
    max,
    min,
    land,
    lor,
    lxor,
    band,
    bor,
    bxor,
    maxloc,
    minloc,
    replace,
    no_op,
    add_bytes,
    compose
};

struct Run {
    MPI_Aint offset;
    MPI_Aint length;
};

struct Element {
    // `other` has no predefined reduction. `record` is a struct, which each rank pads in its own
    // way.
    enum Family { integer, floating, pair, other, record };

    const char* name;
    MPI_Datatype handle;
    Family family;
    int size;
    int extent;
    int alignment;
    std::vector<Run> fields;
    void (*make_operands)(Random&, Op, Bytes&);
    void (*combine)(Op, const Bytes& left, Bytes& right);
};

const Element& element_of(MPI_Datatype handle);
const Element& draw_element(Random& random);
const Element& draw_element(Random& random, std::initializer_list<Element::Family> families);
// One of MPI's reductions that is defined for the element, or `replace` if there is none.
Op draw_predefined_op(Random& random, const Element& element);

// `length` elements. Reducing them with `op` is exact in any order of evaluation.
Bytes contents(Random random, const Element& element, int length, Op op = Op::replace);
// left op right
Bytes combined(const Element& element, Op op, const Bytes& left, Bytes right);
void combine_bytes(Op op, const unsigned char* left, unsigned char* right, size_t size);

} // namespace model
