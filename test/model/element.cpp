#include "element.h"

#include <algorithm>
#include <cstddef>
#include <type_traits>

namespace model {
namespace {

template <class T>
T load(const Bytes& bytes, size_t offset) {
    T value;
    std::memcpy(&value, &bytes[offset], sizeof value);
    return value;
}

template <class T>
void save(Bytes& bytes, size_t offset, T value) {
    std::memcpy(&bytes[offset], &value, sizeof value);
}

// The bytes are random already. Only some operations need tamer values.
template <class T>
void make_numbers(Random& random, Op op, Bytes& bytes) {
    const bool logical = op == Op::land || op == Op::lor || op == Op::lxor;
    if (std::is_integral_v<T> && !logical && op != Op::prod &&
        (op != Op::sum || std::is_unsigned_v<T>))
        return;
    for (size_t i = 0; i < bytes.size(); i += sizeof(T)) {
        const int value = op == Op::prod ? random.pick({1, 1, -1, -1, 2})
                          : logical      ? random.pick({0, 0, 1, 1, 2, 5})
                                         : random.between(-15, 15);
        save(bytes, i, static_cast<T>(value));
    }
}

template <class T>
T apply(Op op, T left, T right) {
    // Integers wrap.
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    if (op == Op::sum)
        return static_cast<T>(static_cast<Wide>(left) + static_cast<Wide>(right));
    if (op == Op::prod)
        return static_cast<T>(static_cast<Wide>(left) * static_cast<Wide>(right));
    if constexpr (std::is_integral_v<T>) {
        if (op == Op::land || op == Op::lor)
            return op == Op::land ? left != 0 && right != 0 : left != 0 || right != 0;
        if (op == Op::lxor)
            return (left != 0) != (right != 0);
        if (op == Op::band || op == Op::bor)
            return static_cast<T>(op == Op::band ? left & right : left | right);
        if (op == Op::bxor)
            return static_cast<T>(left ^ right);
    }
    return op == Op::max ? std::max(left, right) : std::min(left, right);
}

template <class T>
void combine_numbers(Op op, const Bytes& left, Bytes& right) {
    for (size_t i = 0; i < right.size(); i += sizeof(T))
        save(right, i, apply(op, load<T>(left, i), load<T>(right, i)));
}

// Few values, so that there are ties.
template <class T>
void make_pairs(Random& random, Op, Bytes& bytes) {
    for (size_t i = 0; i < bytes.size(); i += sizeof(T) + sizeof(int))
        save(bytes, i, static_cast<T>(random.between(-2, 2)));
}

template <class T>
void combine_pairs(Op op, const Bytes& left, Bytes& right) {
    for (size_t i = 0; i < right.size(); i += sizeof(T) + sizeof(int)) {
        const T a = load<T>(left, i), b = load<T>(right, i);
        if (a == b ? load<int>(left, i + sizeof(T)) < load<int>(right, i + sizeof(T))
                   : (a > b) == (op == Op::maxloc))
            std::memcpy(&right[i], &left[i], sizeof(T) + sizeof(int));
    }
}

template <class T>
Element number(const char* name, MPI_Datatype handle) {
    const auto family = std::is_integral_v<T> ? Element::integer : Element::floating;
    return {name,       handle,           family,          sizeof(T),         sizeof(T),
            alignof(T), {{0, sizeof(T)}}, make_numbers<T>, combine_numbers<T>};
}

template <class T>
Element pair_with_int(const char* name, MPI_Datatype handle) {
    struct Pair {
        T value;
        int index;
    };
    return {name,
            handle,
            Element::pair,
            sizeof(T) + sizeof(int),
            sizeof(Pair),
            alignof(Pair),
            {{0, sizeof(T)}, {offsetof(Pair, index), sizeof(int)}},
            make_pairs<T>,
            combine_pairs<T>};
}

const std::vector<Element>& all_elements() {
    static const std::vector<Element> elements = {
        number<signed char>("signed_char", MPI_SIGNED_CHAR),
        number<unsigned char>("unsigned_char", MPI_UNSIGNED_CHAR),
        number<short>("short", MPI_SHORT),
        number<int>("int", MPI_INT),
        number<unsigned>("unsigned", MPI_UNSIGNED),
        number<long>("long", MPI_LONG),
        number<uint64_t>("uint64", MPI_UINT64_T),
        number<float>("float", MPI_FLOAT),
        number<double>("double", MPI_DOUBLE),
        pair_with_int<short>("short_int", MPI_SHORT_INT),
        pair_with_int<int>("2int", MPI_2INT),
        pair_with_int<float>("float_int", MPI_FLOAT_INT),
        pair_with_int<double>("double_int", MPI_DOUBLE_INT),
        {"byte", MPI_BYTE, Element::other, 1, 1, 1, {{0, 1}}, nullptr, nullptr},
        {"double_complex",
         MPI_C_DOUBLE_COMPLEX,
         Element::other,
         16,
         16,
         8,
         {{0, 16}},
         nullptr,
         nullptr},
        {"record",
         MPI_DATATYPE_NULL,
         Element::record,
         11,
         24,
         8,
         {{0, 1}, {8, 8}, {16, 2}},
         nullptr,
         nullptr},
    };
    return elements;
}

} // namespace

const Element& element_of(MPI_Datatype handle) {
    return *std::find_if(all_elements().begin(), all_elements().end(),
                         [handle](const Element& element) { return element.handle == handle; });
}

const Element& draw_element(Random& random) {
    return all_elements()[random.below(length_of(all_elements()))];
}

const Element& draw_element(Random& random, std::initializer_list<Element::Family> families) {
    for (;;) {
        const Element& element = draw_element(random);
        if (std::find(families.begin(), families.end(), element.family) != families.end())
            return element;
    }
}

Op draw_predefined_op(Random& random, const Element& element) {
    switch (element.family) {
    case Element::integer:
        return random.one_in(3) ? Op::sum : static_cast<Op>(random.between(0, int(Op::bxor)));
    case Element::floating:
        return random.pick({Op::sum, Op::sum, Op::prod, Op::max, Op::min});
    case Element::pair:
        return random.pick({Op::maxloc, Op::minloc});
    default:
        return Op::replace;
    }
}

Bytes contents(Random random, const Element& element, int length, Op op) {
    Bytes bytes = random.bytes(static_cast<size_t>(length) * element.size);
    if (op < Op::replace)
        element.make_operands(random, op, bytes);
    return bytes;
}

void combine_bytes(Op op, const unsigned char* left, unsigned char* right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const unsigned a = left[i], b = right[i];
        // A byte is the map x -> m x + c modulo 16. Its top three bits are those of the odd m,
        // its low four are c, and the bit between them is added.
        const unsigned m = (a >> 4 | 1) * (b >> 4 | 1), c = (a >> 4 | 1) * b + a;
        const unsigned composed = (m & 14) << 4 | ((a ^ b) & 16) | (c & 15);
        right[i] = static_cast<unsigned char>(op == Op::compose ? composed : a + b);
    }
}

Bytes combined(const Element& element, Op op, const Bytes& left, Bytes right) {
    if (op == Op::replace)
        return left;
    if (op >= Op::add_bytes)
        combine_bytes(op, left.data(), right.data(), right.size());
    else if (op != Op::no_op)
        element.combine(op, left, right);
    return right;
}

} // namespace model
