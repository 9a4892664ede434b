// Real engines on the simulated network, under a stand-in for MPI.
#pragma once

#include "coll/size_check.h"
#include "protocol/engine.h"
#include "simulated_link.h"

#include <deque>

namespace mpisecure {

// A request and its buffer. With an element size, it is moved through a layout that
// takes whole elements only.
struct Transfer {
    Buffer bytes;
    Bytes borrowed; // what its layout moves, in place of those
    std::size_t element = 0;
    std::size_t moved = 0;
    std::size_t largest_piece = 0;
    int layouts_held = 0;
    bool done = false;
    Status status{};
    SendOp* send = nullptr;
    ReceiveOp* receive = nullptr;
    std::vector<rma::Run> runs; // its layout, for a one-sided call
    std::size_t runs_given = 0;

    Data data();
    Completion completion();
};

// Accumulates have one operation beside MPISECURE_REPLACE, and their type is the element's size.
constexpr std::uint8_t kAddition = 1;
// Of little-endian integers. The carries show an element that was cut in the wrong place.
void add_elements(const Byte* operand, Bytes elements, std::size_t element);

class Job;

class Process final : public Upcalls {
  public:
    Process(Job& job, const Settings& settings, Credentials credentials,
            const Placement& placement);

    Transfer& send(Peer& to, std::int32_t tag, Buffer bytes, std::size_t element = 0,
                   bool synchronous = false);
    Transfer& send(std::uint32_t to, std::int32_t tag, Buffer bytes, std::size_t element = 0,
                   bool synchronous = false) {
        return send(engine.peer(to), tag, std::move(bytes), element, synchronous);
    }
    Transfer& receive(std::int32_t source, std::int32_t tag, std::size_t size,
                      std::size_t element = 0);
    Transfer& make(Buffer bytes, std::size_t element = 0);
    // As after MPI_Comm_connect.
    Peer& meet(Process& other) {
        return engine.peer(other.identity->export_card(other.engine.card()));
    }
    void stay_away() { clock_ += std::chrono::milliseconds(10); }
    // As `polled_by` says. True if anything happened.
    bool poll();

    std::size_t pack(void* layout, std::size_t offset, Bytes output) override;
    std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) override;
    void release(void* layout) override;
    void release_runs(void* layout) override { release(layout); }

  private:
    Time now() override { return clock_ += std::chrono::microseconds(10); }
    std::vector<Byte> fetch_card(std::uint32_t rank) override;
    void connected(ProcessId /*peer*/, const std::string& /*link*/,
                   Protection /*protection*/) override {}
    std::unique_ptr<Provider> make_provider() override;
    bool is_connected_to(Peer& /*peer*/) override { return !disconnected; }
    std::span<const rma::Run> next_runs(void* layout) override;
    std::size_t element_size(const rma::Effect& effect) override;
    void combine(const rma::Effect& effect, const Byte* operand, Bytes elements) override;
    void size_claim_arrived(const SizeClaim& claim) override;

    Job& job_;
    Time clock_;
    std::unique_ptr<Provider> provider_;
    std::deque<Transfer> transfers_;

  public:
    std::optional<Identity> identity;
    std::unique_ptr<Transport> transport;
    Engine engine;
    SizeCheck size_check{engine.card().id().rank};
    std::size_t helpers_made = 0;
    Gather gather = MPISECURE_UNTIL_WAIT;
    bool disconnected = false;                         // from every other world
    std::optional<Caller> polled_by = Caller::program; // or by nothing
};

class Job {
  public:
    Job(std::uint32_t size, const Settings& settings, const std::string& name = "job",
        Byte job_secret = 1, Byte user_key = 0);

    Process& operator[](std::size_t rank) { return processes.at(rank); }

    // Each process once. True if anything happened.
    bool poll();
    // Until nothing more happens.
    void settle();
    // True if every rank got through the barrier. Each stops polling as it does.
    bool shut_down();

    std::deque<Process> processes;
    std::vector<Buffer> cards;                            // the process manager's store
    std::function<Buffer(std::uint32_t rank)> issue_card; // in its place
    std::size_t cards_fetched = 0;
    std::vector<SizeClaim> claims; // that have arrived
};

void settle(std::initializer_list<Job*> jobs);

Settings default_settings();

// Sees the input of every seal in the jobs that are made while it is set.
extern std::function<void(const AeadInput&)> on_seal;

} // namespace mpisecure
