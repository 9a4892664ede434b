#include "sizes.h"

namespace model {
namespace {

constexpr int K = 1024, M = K * K;

// In bytes. The weights keep the large ones from taking all the time.
constexpr struct {
    int size;
    int weight;
} thresholds[] = {
    {8, 100},           // MPICH's all-to-all
    {256, 200},         // MPICH's all-to-all; our logarithmic algorithms
    {1 * K, 100},       // MPICH's gather; the smallest record
    {2 * K, 400},       // MPICH's reductions, gathers and scatters; our bundles
    {4 * K, 100},       // keystream made ahead
    {8 * K, 150},       // an active message's payload in its frame
    {12 * K, 150},      // MPICH's broadcast
    {16 * K, 200},      // the first eager limit; our bundles
    {32 * K, 150},      // MPICH's all-to-all and allgatherv; what we seal once
    {60 * K, 30},       // the largest bundle
    {63 * K, 30},       // a record on shared memory
    {64 * K, 60},       // the largest eager frame; ch4's pack buffer; our reductions
    {80 * K, 60},       // MPICH's allgather
    {128 * K, 20},      // chunks of our broadcast
    {256 * K - 64, 20}, // the largest chunk
    {256 * K, 50},      // our broadcast and allgather; the largest record; credit
    {512 * K, 50},      // MPICH's broadcast, allgather and reduce-scatter; our reductions
    {1 * M, 6},         // raised eager limits
    {4 * M, 3},         // the window
    {8 * M, 2},         // the largest eager limit
    {16 * M, 1},        // what our collectives seal ahead
};

} // namespace

int draw_length(Random& random, const Element& element, int blocks) {
    const int way = random.below(16);
    if (way < 6)
        return way == 0 ? 0 : random.between(1, way < 3 ? 8 : 60);
    for (;;) {
        const int parts = random.one_in(3) ? blocks : 1;
        const int at = random.weighted(thresholds).size / parts / element.size;
        // Headers move some thresholds a little, and round numbers allow richer datatypes.
        const int length = random.pick({at - 1, at, at + 1, at / 12 * 12, at / 12 * 12 + 12,
                                        at - random.below(100 / element.size),
                                        random.between(at / 2, at + at / 2)});
        if (length > 0 && static_cast<long>(length) * element.size * blocks <= 50L * M)
            return length;
    }
}

} // namespace model
