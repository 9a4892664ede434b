// SplitMix64. Unlike <random>'s distributions, it draws the same with every standard library.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <utility>
#include <vector>

namespace model {

using Bytes = std::vector<unsigned char>;

template <class Container>
int length_of(const Container& container) {
    return static_cast<int>(container.size());
}

class Random {
  public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t next() {
        uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    // A generator of its own for each key. It draws nothing from this one.
    Random at(long key) const { return Random(Random(state_).next() ^ Random(~key).next()); }
    Random split() { return Random(next()); }

    int below(int limit) { return static_cast<int>(next() % std::max(limit, 1)); }
    int between(int least, int most) { return least + below(most - least + 1); }
    bool one_in(int cases) { return below(cases) == 0; }

    template <class T>
    T pick(std::initializer_list<T> choices) {
        return choices.begin()[below(length_of(choices))];
    }

    // Each item has a `weight`.
    const auto& weighted(const auto& items) {
        int total = 0;
        for (const auto& item : items)
            total += item.weight;
        auto item = std::begin(items);
        for (int ticket = below(total); ticket >= item->weight; ++item)
            ticket -= item->weight;
        return *item;
    }

    std::vector<int> permutation(int size) {
        std::vector<int> order(size);
        for (int i = 0; i < size; i++) {
            order[i] = i;
            std::swap(order[i], order[below(i + 1)]);
        }
        return order;
    }

    // `total` as a sum of `parts` numbers, of which some may be zero.
    std::vector<int> partition(int total, int parts) {
        std::vector<int> sizes(parts);
        int left = parts;
        for (const int part : permutation(parts)) {
            const int most = left <= 2 ? total : 2 * total / left;
            sizes[part] = --left == 0 ? total : between(0, most);
            total -= sizes[part];
        }
        return sizes;
    }

    // Of a positive number: a small divisor, or the quotient by one.
    int divisor(int number) {
        int small = between(1, 12);
        while (number % small != 0)
            small--;
        return one_in(3) ? number / small : small;
    }

    Bytes bytes(size_t size) {
        Bytes result(size + 7);
        for (size_t i = 0; i < size; i += 8) {
            const uint64_t bits = next();
            std::memcpy(&result[i], &bits, 8);
        }
        result.resize(size);
        return result;
    }

  private:
    uint64_t state_;
};

} // namespace model
