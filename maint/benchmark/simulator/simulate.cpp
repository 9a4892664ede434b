// Runs collective algorithms on the simulated cluster. simulated_cluster.h has the model.
#include "../../../test/unit/support/simulated_cluster.h"

#include <charconv>
#include <cstdio>
#include <map>

using namespace mpisecure;

namespace {

constexpr const char* kUsage =
    "usage: simulate {tcp|rdma}[:MBIT_PER_S] CALL NODES RANKS_PER_NODE BYTES ARRIVALS "
    "ALGORITHM...\n"
    "  CALL       barrier, bcast, allgather, alltoall, gather, scatter, reduce or allreduce\n"
    "  ARRIVALS   together, late:MICROSECONDS or random:MICROSECONDS\n"
    "  ALGORITHM  auto, another of ours, or one of the textbook's; a wrong name lists them\n"
    "Prints the microseconds from the last arrival to the last exit.\n";

const std::map<std::string_view, mpisecure_collective> kCalls = {
    {"barrier", MPISECURE_BARRIER},     {"bcast", MPISECURE_BCAST},
    {"allgather", MPISECURE_ALLGATHER}, {"alltoall", MPISECURE_ALLTOALL},
    {"gather", MPISECURE_GATHER},       {"scatter", MPISECURE_SCATTER},
    {"reduce", MPISECURE_REDUCE},       {"allreduce", MPISECURE_ALLREDUCE}};

// An algorithm, perhaps with a threshold moved so that it keeps to one of its ways.
struct Variant {
    mpisecure_collective collective;
    std::string_view name;
    Begin* begin;
    Thresholds thresholds{};
};

constexpr Thresholds kResealed = {.least_sealed_once = 56 * kKiB};
constexpr Thresholds kSealedOnce = {.least_sealed_once = 0};
constexpr Thresholds kAlone = {.most_bundled_together = 0, .most_bundled_apart = 0};
constexpr Thresholds kBundled = {.most_bundled_together = 56 * kKiB,
                                 .most_bundled_apart = 56 * kKiB};

constexpr auto kVariants = std::to_array<Variant>({
    {MPISECURE_BARRIER, "tree", begin_small_allreduce},
    {MPISECURE_BARRIER, "recursive-doubling", begin_recursive_doubling},
    {MPISECURE_BCAST, "resealed", begin_small_broadcast},
    {MPISECURE_BCAST, "relay", begin_relayed_broadcast},
    {MPISECURE_BCAST, "binomial", begin_binomial},
    {MPISECURE_ALLGATHER, "resealed", begin_direct_allgather, kResealed},
    {MPISECURE_ALLGATHER, "sealed-once", begin_direct_allgather, kSealedOnce},
    {MPISECURE_ALLGATHER, "relay", begin_ring_allgather},
    {MPISECURE_ALLGATHER, "doubling", begin_doubling_allgather},
    {MPISECURE_ALLGATHER, "pairwise", begin_pairwise},
    {MPISECURE_ALLGATHER, "ring", begin_ring},
    {MPISECURE_ALLGATHER, "recursive-doubling", begin_recursive_doubling},
    {MPISECURE_ALLTOALL, "alone", begin_exchange, kAlone},
    {MPISECURE_ALLTOALL, "bundled", begin_exchange, kBundled},
    {MPISECURE_ALLTOALL, "pairwise", begin_pairwise},
    {MPISECURE_ALLTOALL, "bruck", begin_bruck},
    {MPISECURE_GATHER, "alone", begin_exchange, kAlone},
    {MPISECURE_GATHER, "bundled", begin_exchange, kBundled},
    {MPISECURE_GATHER, "binomial", begin_binomial},
    {MPISECURE_SCATTER, "alone", begin_exchange, kAlone},
    {MPISECURE_SCATTER, "bundled", begin_exchange, kBundled},
    {MPISECURE_SCATTER, "binomial", begin_binomial},
    {MPISECURE_REDUCE, "pipelined", begin_pipelined_reduction},
    {MPISECURE_ALLREDUCE, "tree", begin_small_allreduce},
    {MPISECURE_ALLREDUCE, "pipelined", begin_pipelined_reduction},
    {MPISECURE_ALLREDUCE, "ring", begin_ring},
    {MPISECURE_ALLREDUCE, "recursive-doubling", begin_recursive_doubling},
    {MPISECURE_ALLREDUCE, "recursive-halving", begin_recursive_halving},
});

std::uint32_t number_in(std::string_view text) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end())
        fail("\"", text, "\" is not a number");
    return number;
}

Machine machine_of(std::string_view text) {
    const std::string_view name = text.substr(0, text.find(':'));
    if (name != "tcp" && name != "rdma")
        fail("\"", name, "\" is no kind of network");
    Machine machine = name == "tcp" ? kTcpMachine : kRdmaMachine;
    if (name != text) {
        const std::uint32_t rate = number_in(text.substr(name.size() + 1));
        if (rate == 0)
            fail("the link's rate must be above 0");
        machine.link_per_byte = 8e3 / rate;
    }
    return machine;
}

std::vector<double> arrivals_of(std::string_view text, Rank ranks) {
    if (text == "together")
        return {};
    if (!text.starts_with("late:") && !text.starts_with("random:"))
        fail("\"", text, "\" is no kind of arrivals");
    const double skew = 1e3 * number_in(text.substr(text.find(':') + 1));
    return text.starts_with("late:") ? one_late(ranks, skew, 1) : at_random(ranks, skew, 1);
}

Variant variant_named(std::string_view name, const SimulatedCall& call) {
    if (name == "auto")
        return {call.collective, name, chosen_for(call)};
    std::string names = "auto";
    for (const Variant& variant : kVariants) {
        if (variant.collective != call.collective)
            continue;
        if (variant.name == name)
            return variant;
        names += concat(", ", variant.name);
    }
    fail("\"", name, "\" is none of this call's algorithms: ", names);
}

void run_simulations(std::span<const std::string_view> words) {
    if (words.size() < 7 || !kCalls.contains(words[1]))
        fail("wrong arguments");
    const std::uint64_t ranks = std::uint64_t{number_in(words[2])} * number_in(words[3]);
    if (ranks < 2 || ranks > 65536 || !std::has_single_bit(ranks))
        fail("the ranks must be a power of two, from 2 to 65536");
    SimulatedCall call{kCalls.at(words[1]), number_in(words[4]), static_cast<Rank>(ranks),
                       number_in(words[3])};
    if ((call.block == 0) != (call.collective == MPISECURE_BARRIER))
        fail("a barrier has 0 bytes, and any other call more");
    call.arrivals = arrivals_of(words[5], call.ranks);
    std::string line = concat(words[0], " ", words[1], " ", words[2], "x", words[3], " ", words[4],
                              " ", words[5], ":");
    for (const std::string_view name : words.subspan(6)) {
        const Variant variant = variant_named(name, call);
        if (variant.begin == nullptr) {
            line += " auto=generic";
            continue;
        }
        SimulatedCall varied = call;
        varied.thresholds = variant.thresholds;
        const SimulatedResult result = simulate(machine_of(words[0]), varied, *variant.begin);
        line += concat(" ", name, "=", static_cast<long>(result.after_last_arrival / 1e3 + 0.5));
    }
    std::puts(line.c_str());
}

} // namespace

int main(int argc, char** argv) {
    try {
        run_simulations(std::vector<std::string_view>(argv + 1, argv + argc));
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "simulate: %s\n%s", error.what(), kUsage);
        return EXIT_FAILURE;
    }
}
