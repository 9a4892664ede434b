#include "protocol/counters.h"

#include <array>

namespace mpisecure {
namespace {

template <std::uint64_t Counters::*kTotal>
constexpr CounterDefinition total(const char* name, const char* description) {
    return {name, false, description, [](const Counters& all) { return all.*kTotal; }};
}

template <Level Counters::*kLevel>
constexpr CounterDefinition level(const char* name, const char* description) {
    return {name, true, description, [](const Counters& all) { return (all.*kLevel).now; }};
}

template <Level Counters::*kLevel>
constexpr CounterDefinition peak(const char* name) {
    return {name, true, "The highest that the level of that name has been.",
            [](const Counters& all) { return (all.*kLevel).peak; }};
}

constexpr auto kCounters = std::to_array({
    total<&Counters::bytes_sealed>("secure_bytes_sealed", "Plaintext sealed, with its envelopes."),
    total<&Counters::records_sealed>("secure_records_sealed", "Records sealed."),
    total<&Counters::bytes_opened>("secure_bytes_opened", "Plaintext opened, with its envelopes."),
    total<&Counters::records_opened>("secure_records_opened", "Records opened."),
    total<&Counters::bytes_unsealed>("secure_bytes_unsealed", "Sent unsealed inside the node."),
    total<&Counters::rekeys>("secure_rekeys", "Sending keys replaced."),
    total<&Counters::eager_sends>("secure_eager_sends", "Messages sent without a handshake."),
    total<&Counters::rendezvous_sends>("secure_rendezvous_sends",
                                       "Messages sent after an RTS and a CTS."),
    total<&Counters::active_sends>("secure_active_sends", "One-sided operations and results sent."),
    total<&Counters::credit_stalls>("secure_credit_stalls", "Small messages that lacked credit."),
    total<&Counters::limits_raised>("secure_limits_raised",
                                    "Requests for a higher eager limit, granted."),
    total<&Counters::limits_refused>("secure_limits_refused",
                                     "Requests for a higher eager limit, refused."),
    total<&Counters::limits_recalled>("secure_limits_recalled", "Grants given back."),
    total<&Counters::peers>("secure_peers", "Processes that keys have been made for."),
    level<&Counters::posted>("secure_posted", "Receives that wait for a message."),
    peak<&Counters::posted>("secure_posted_peak"),
    level<&Counters::unexpected>("secure_unexpected", "Messages that wait for a receive."),
    peak<&Counters::unexpected>("secure_unexpected_peak"),
    level<&Counters::unexpected_bytes>("secure_unexpected_bytes", "Their payload."),
    peak<&Counters::unexpected_bytes>("secure_unexpected_bytes_peak"),
    level<&Counters::granted_bytes>("secure_granted_bytes", "Memory promised to senders."),
    peak<&Counters::granted_bytes>("secure_granted_bytes_peak"),
    level<&Counters::departing_bytes>("secure_departing_bytes",
                                      "Records that a link has yet to send."),
    peak<&Counters::departing_bytes>("secure_departing_bytes_peak"),
    total<&Counters::packets_rejected>("secure_packets_rejected",
                                       "RDMA packets dropped as forged or damaged."),
    total<&Counters::packets_repeated>("secure_packets_repeated",
                                       "RDMA packets dropped as replays or duplicates."),
    total<&Counters::datagrams_resent>("secure_datagrams_resent", "Lost datagrams sent again."),
    level<&Counters::connections>("secure_connections", "RDMA connections."),
    peak<&Counters::connections>("secure_connections_peak"),
});

} // namespace

std::span<const CounterDefinition> counter_definitions() {
    return kCounters;
}

} // namespace mpisecure
