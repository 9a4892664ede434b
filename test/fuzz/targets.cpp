// libFuzzer targets for every parser of ours. FUZZ_TARGET names one. An Error is a
// refusal; anything else that goes wrong, a sanitizer's finding included, is a fault.
#include "../unit/support/simulated_fabric.h"
#include "../unit/support/simulated_window.h"
#include "base/text.h"
#include "keys/card_store.h"
#include "keys/key_file.h"
#include "keys/secret_exchange.h"
#include "launcher/control/control_stream.h"
#include "link/rdma/datagram/fabric_settings.h"
#include "link/shm/shm_transport.h"
#include "link/tcp/record_reader.h"
#include "net/handshake.h"
#include "net/tcp_address.h"
#include "settings/policy.h"

#include <filesystem>
#include <fstream>

namespace mpisecure {
namespace {

void require(bool holds) {
    if (!holds)
        std::abort();
}

template <class Call>
bool accepts(Call call) try {
    call();
    return true;
} catch (const Error&) {
    return false;
}

// Rank 1 has work in every state that a frame can refer to.
struct Victim {
    Victim() {
        network.longest_delay = 0;
        job[2].gather = MPISECURE_ALONE; // or it would carry only the first record
        job[1].receive(0, 1, 20, 4);
        job[1].receive(kAny, 2, 9000);
        job[1].send(0, 3, Buffer(20), 4, true);
        job[1].engine.cancel(*job[1].send(0, 4, Buffer(9000), 0, true).send);
        // Others can have a shared lock on this window at once, and must wait for an exclusive one.
        window->lock(1, MPISECURE_SHARED);
        window->lock(0, MPISECURE_UNCHECKED);
        window.get(0, 0, 8);
        window.get(0, 0, rma::kLongestInline + 1);
        job[1].engine.as_origin([this](rma::Origin& origin) {
            origin.send_sync(*window.state().targets[0], rma::Sync::flush);
        });
    }

    void deliver(ConstBytes record) {
        network.tap = [=](Buffer& each) { each = copy_of(record); };
        job[2].send(1, 0, {});
        network.tap = nullptr;
        job[1].engine.progress();
    }

    Network network{1};
    Job job{3, default_settings(), "job", 1, 9};
    SimulatedWindow window{job, 1, {.size = rma::kLongestInline + 64}};
};

// No fuzzer finds a tag, so nothing may be accepted.
void records(ConstBytes input) {
    Victim victim;
    Buffer record = copy_of(input);
    // The world is a hash, so help some inputs past it.
    if (record.size() >= kHeaderSize && record[record.size() - kHeaderSize] == 0)
        Writer(Bytes(record).last(kHeaderSize)).put(victim.job[0].engine.card().id().world);
    require(!accepts([&] { victim.deliver(record); }));
}

// What a peer that has the key could send: records, each after its size and kind.
void frames(ConstBytes input) {
    Victim victim;
    for (Reader in(input); in.remaining() > 2;) {
        const auto head = in.get<std::uint16_t>();
        const ConstBytes text = in.take(std::clamp<std::size_t>(head / 2, 1, in.remaining()));
        auto sealed =
            victim.job[0].engine.peer(1).sealer.seal(static_cast<RecordKind>(head % 2), {}, text);
        Buffer record(sealed.size());
        sealed.write_to(record);
        victim.deliver(record);
    }
    // Whatever has waited for the lock is replayed.
    victim.job[0].polled_by = victim.job[2].polled_by = std::nullopt;
    victim.window->unlock(1);
}

void cards(ConstBytes input) {
    static Identity own(credentials_of(1, 9), {"job", 0, 2}, kChaCha, {});
    require(!accepts([&] { (void)own.verify(input); }));
    require(!accepts([&] { own.verify_cross_job_card(input); }));
    accepts([&] {
        Buffer with_mac = copy_of(input);
        const Digest cross_job_mac =
            keyed_digest(secret_of(9), "mpich-secure 2 cross-job card", {input});
        with_mac.insert(with_mac.end(), cross_job_mac.begin(), cross_job_mac.end());
        static const auto transport = make_shm_transport(false);
        (void)transport->reaches(own.verify_cross_job_card(with_mac).address());
    });
    std::string_view store = text_of(input);
    load_card(
        [&](const std::string& /*key*/, StoredValue& value) {
            return take_until(store, '\n').copy(value.data(), kMaxStoredValue) != 0;
        },
        "0");
}

// The input as a route, as bytes from the network, and as what a peer has sealed.
void launcher(ConstBytes input) {
    accepts([&] { after_wire_version(text_of(input), "mpiexec"); });
    auto feed = [](ConstBytes bytes) {
        ControlStream stream({secret_of(1), secret_of(2)}, {});
        bool gave_message = false;
        for (Reader in(bytes); in.remaining() != 0;) {
            const ConstBytes piece = in.take(std::min(in.remaining(), stream.wanted().size()));
            copy_bytes(piece, stream.wanted().data());
            gave_message = stream.count_arrived(piece.size()) || gave_message;
        }
        return gave_message;
    };
    accepts([&] { require(!feed(input)); });
    if (!input.empty() && input.size() <= ControlStream::kMaxPiece)
        feed(ControlStream({secret_of(2), secret_of(1)}, {}).seal(input));
}

// No fuzzer finds a MAC.
void tcp_handshake(ConstBytes input) {
    using net::Purpose;
    net::HandshakeKeys keys;
    for (const Purpose purpose :
         {Purpose::link_in_job, Purpose::link_between_jobs, Purpose::control})
        keys.emplace(purpose, secret_of(1));
    net::Handshake::HelloMessage hello{};
    net::Handshake::Challenge challenge{};
    copy_bytes(input.first(std::min(input.size(), hello.size())), hello.data());
    copy_bytes(input.first(std::min(input.size(), challenge.size())), challenge.data());
    require(!net::Handshake::answer(hello, keys));

    // The input also says how to alter a real hello.
    const auto purpose = static_cast<Purpose>(input.size() % keys.size());
    net::Handshake real(keys.at(purpose), {purpose, 0, {}, 0});
    require(!real.take_challenge(challenge));
    const bool unaltered = hello == net::Handshake::HelloMessage{};
    std::ranges::transform(hello, real.hello_message(), hello.begin(), std::bit_xor<Byte>());
    require(net::Handshake::answer(hello, keys).has_value() == unaltered);
}

// The input is a script. Each step adds an authentic frame or stray bytes to a stream, or has a
// part of the stream read. Up to the first stray byte, exactly the records sent must arrive.
void tcp_framing(ConstBytes input) {
    struct Collector final : LinkListener {
        void record_arrived(const IncomingRecord& record) override {
            records.push_back(copy_of(record.bytes));
            if (record.lender != nullptr && records.size() % 2 == 0)
                loan = record.lender->lend();
        }
        void link_failed(ProcessId /*peer*/, const std::string& /*cause*/) override {}
        void stream_damaged(ProcessId /*peer*/, const char* /*reason*/) override {}

        std::vector<Buffer> records;
        std::unique_ptr<Loan> loan;
    };
    static tcp::ReceiveBuffers buffers;
    Collector arrived;
    net::LengthPrefixCodec writer(secret_of(1));
    tcp::RecordReader reader(buffers, {}, secret_of(1));
    Buffer stream;
    std::size_t position = 0;
    std::vector<Buffer> sent;
    bool intact = true;
    bool refused = false;

    auto read = [&](std::size_t most) {
        const auto rooms = reader.rooms();
        const std::size_t start = position;
        for (const Bytes room : {rooms.rest_of_record, rooms.staging}) {
            const std::size_t size =
                std::min({room.size(), stream.size() - position, most - (position - start)});
            copy_bytes(ConstBytes(stream).subspan(position, size), room.data());
            position += size;
        }
        refused = reader.consume(position - start, arrived) != nullptr;
    };
    for (Reader in(input); in.remaining() >= 3 && !refused && stream.size() < kMiB;) {
        const auto step = in.get<std::uint8_t>();
        const std::uint32_t size = in.get<std::uint16_t>() * (step >= 0xf0 ? 5U : 1U);
        if (step % 4 == 0) {
            read(size);
        } else if (step % 4 == 1) {
            std::ranges::copy(in.take(std::min<std::size_t>(size, in.remaining())),
                              std::back_inserter(stream));
            intact = false;
        } else {
            const bool padding = step % 4 == 2;
            stream.resize(stream.size() + net::LengthPrefix::kSize);
            writer.write_next({size, padding}, Bytes(stream).last<net::LengthPrefix::kSize>());
            Buffer body(size, padding ? 0 : step);
            if (!padding && size != 0)
                body.back() = static_cast<Byte>(size);
            stream.insert(stream.end(), body.begin(), body.end());
            intact = intact && size <= kMaxRecordSize;
            if (intact && !padding)
                sent.push_back(std::move(body));
        }
    }
    while (!refused && position != stream.size())
        read(SIZE_MAX);
    require(intact ? !refused && arrived.records == sent
                   : arrived.records.size() >= sent.size() &&
                         std::equal(sent.begin(), sent.end(), arrived.records.begin()));
}

void tcp_address(ConstBytes input) {
    static const net::Interfaces own({});
    const net::TcpAddress address = net::TcpAddress::decode(input);
    require(net::TcpAddress::decode(address.encode()).hosts == address.hosts);
    for (const net::IpAddress& host : address.hosts_to_try(own))
        require(net::IpAddress::from(host.with_port(address.port).get()) == host);
}

// The input is a script. Each step is bytes from a stranger, which must change nothing; or a
// datagram from a peer that has the key; or a segment; or a record to send; or a pause.
void datagrams(ConstBytes input) {
    Fabric fabric(1);
    const auto victim = fabric.make_sender(0, {.most_connections = 1, .connects_at_once = true}, 3);
    const auto peer = fabric.make_sender(1, {}, 3);
    const Secret key = peer->identity.datagram_key(victim->identity.card().public_key(), false);
    Link& link = victim->connect(*peer);
    for (Reader in(input); in.remaining() >= 2; victim->poll()) {
        const auto step = in.get<std::uint8_t>();
        const std::size_t size = in.get<std::uint8_t>();
        Buffer bytes = copy_of(in.take(std::min(size, in.remaining())));
        const std::uint64_t rejected = victim->transport->rdma_counters().rejected;
        if (step % 5 == 0) {
            fabric.inject_datagram(0, bytes);
            victim->poll();
            require(victim->transport->rdma_counters().rejected == rejected + 1);
        } else if (step % 5 == 1) {
            append(bytes, short_hash(key, bytes));
            fabric.inject_datagram(0, bytes);
        } else if (step % 5 == 2) {
            Reader segment(bytes);
            const auto prefix = segment.get<std::uint64_t>();
            fabric.inject_segment(0, prefix, copy_of(segment.take(segment.remaining())));
        } else if (step % 5 == 3) {
            BareEnd::try_send(link, 100U << step / 32);
        } else {
            fabric.pass(std::chrono::microseconds(step * step));
        }
    }
}

void rdma_address(ConstBytes input) {
    accepts([&] { rdma::PortAddress::decode(input); });
    const rdma::RdmaAddress address = rdma::RdmaAddress::decode(input);
    require(rdma::RdmaAddress::decode(address.encode()).encode() == address.encode());
}

void key_file(ConstBytes input) {
    const Secret key = parse_key(text_of(input));
    require(lower_case(text_of(input)).find(hex_of(key.view()) + ":" + fingerprint_of(key)) !=
            std::string::npos);
}

void settings(ConstBytes input) {
    const std::string text(text_of(input));
    for (const auto& definition : setting_definitions()) {
        std::string usual;
        // The usual spelling must read as itself.
        if (accepts(
                [&] { usual = effective_value(definition, [&](auto&) { return text.c_str(); }); }))
            require(effective_value(definition, [&](auto&) { return usual.c_str(); }) == usual);
    }
    read_settings(Policy::parse(text, "policy").over([](auto&) { return nullptr; }));
}

std::string bytes(std::string_view hex) {
    return std::string(text_of(from_hex(hex)));
}

// One record of frames.
std::string frames_seed(std::initializer_list<Buffer> parts) {
    const Buffer text = joined(parts);
    Buffer head;
    append(head, static_cast<std::uint16_t>(2 * text.size()));
    return std::string(text_of(joined({head, text})));
}

struct Target {
    std::string_view name;
    void (*run)(ConstBytes);
    std::vector<std::string> seeds;
};

std::vector<Target> targets() {
    const std::string zeros(64, '0');
    return {
        {"records",
         records,
         {std::string(60, '\0'), std::string(120, '\1') + bytes("5000"
                                                                "0100000000000000"
                                                                "00000000"
                                                                "0200"
                                                                "0000"
                                                                "0000000000000000")}},
        {"frames",
         frames,
         {bytes("2c00"
                "02"
                "01000000000000000100000000"
                "04000000"
                "01020304"),
          bytes("3400"
                "03"
                "01000000000000000200000000"
                "05000000"
                "2823000000000000"
                "0a00"
                "0501000000"
                "0500aaaa"),
          bytes("2200"
                "04"
                "00000000"
                "00000000"
                "0700000000000000"
                "0a00"
                "0801000000"),
          frames_seed({frame_of(SizeClaim{1, 1, 2, 0})}),
          frames_seed({sync_of(rma::Sync::lock_exclusive), piece_of(MPISECURE_PUT, 8, 4), Buffer(4),
                       sync_of(rma::Sync::unlock), sync_of(rma::Sync::flush)}),
          frames_seed({piece_of(MPISECURE_COMPARE_SWAP, 8, 4), reduction_of(MPISECURE_REPLACE, 4),
                       Buffer(4 + 8)}),
          frames_seed({piece_of(rma::Piece::kScattered | MPISECURE_FETCH_ACCUMULATE, 0, 12),
                       reduction_of(kAddition, 4), Buffer(4),
                       strided_run_of({40, 4, 3, -std::uint64_t{8}}), Buffer(12)}),
          frames_seed({piece_of(MPISECURE_GET, 0, rma::kLongestInline + 1), Buffer(4),
                       piece_of(MPISECURE_ACCUMULATE, 1, rma::kLongestInline + 8),
                       reduction_of(kAddition, 8)}) +
              bytes("0700aabbcc"
                    "1700" +
                    zeros.substr(42)),
          frames_seed({frame_of(rma::Reply{0}), Buffer(8), frame_of(rma::Reply{1})}) +
              bytes("0500aabb"),
          frames_seed(
              {frame_of(rma::Refusal{1}), sync_of(rma::Sync::flushed), sync_of(rma::Sync::post)})}},
        {"cards",
         cards,
         {bytes("02000100"
                "0100000000000000"
                "00000000"
                "01000000" +
                zeros + "0100610000" + zeros),
          std::string(238, 'a') + "+\nab"}},
        {"launcher",
         launcher,
         {"7:stdin", "7:munge:4d", bytes(zeros), bytes("29000000" + zeros + zeros)}},
        {"tcp-handshake", tcp_handshake, {std::string(88, '\0'), bytes("0200" + zeros + zeros)}},
        {"tcp-framing", tcp_framing, {bytes("032800020500000900f3005000ffff010200aabb")}},
        {"tcp-address",
         tcp_address,
         {bytes("0100000000000000a00f047f00000110" + zeros.substr(32))}},
        {"datagrams",
         datagrams,
         // A long record, a status with a gap, a piece, an offer, and a segment.
         {bytes("e400"
                "0121"
                "0100000000000000"
                "01"
                "0010000000200000"
                "0100000000000040"
                "00000000"
                "01000080"
                "0112"
                "aabb"
                "4000000000000000"
                "00000000"
                "01000000"
                "0120"
                "01"
                "00400000"
                "00"
                "00100000"
                "0400"
                "01000000"
                "00000000000000a0"
                "00000000"
                "01000000"
                "020a"
                "1000000000800040"
                "aabb")}},
        {"rdma-address",
         rdma_address,
         {bytes("0100aa"
                "0100"
                "61"
                "01"
                "6400"
                "0010"
                "0700"
                "05007665726273")}},
        {"key-file",
         key_file,
         {concat("mpich-secure-key:1:", hex_of(secret_of(9).view()), ":",
                 fingerprint_of(secret_of(9)), "\r\n")}},
        {"settings", settings, {" 16KiB", "~/key", "# why\nCIPHER = aes256gcm\r\ntimeout=9 s\n"}},
    };
}

void (*chosen)(ConstBytes) = nullptr;

} // namespace
} // namespace mpisecure

// The last argument is the corpus, which gets the target's seeds.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    const char* name = std::getenv("FUZZ_TARGET");
    const std::filesystem::path corpus = (*arguments)[*count - 1];
    for (const auto& target : mpisecure::targets()) {
        if (name == nullptr)
            std::cout << target.name << '\n';
        else if (target.name == name)
            mpisecure::chosen = target.run;
        for (std::size_t i = 0; name != nullptr && target.name == name && i < target.seeds.size();
             ++i)
            std::ofstream(corpus / mpisecure::concat("seed-", i)) << target.seeds[i];
    }
    if (mpisecure::chosen == nullptr)
        std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    mpisecure::accepts([=] { mpisecure::chosen({data, size}); });
    return 0;
}
