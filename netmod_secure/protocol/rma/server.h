#pragma once

#include "protocol/receive/receiver.h"
#include "protocol/rma/window_state.h"

namespace mpisecure::rma {

// The target's side: does what origins ask of this rank's windows, as their frames arrive. Any
// thread that has the engine may. Every frame is authentic; one that breaks the protocol throws
// Malformed.
class Server : NonCopyable {
  public:
    Server(WindowTable& windows, Sender& sender, Receiver& receiver, Upcalls& upcalls,
           Counters& counters)
        : windows_(windows), sender_(sender), receiver_(receiver), upcalls_(upcalls),
          counters_(counters) {}

    void on_piece(Peer& from, Reader& in);
    void on_sync(Peer& from, const Sync& sync);

    // A rank of this host may release a lock, and nothing says so.
    [[nodiscard]] bool has_waiters() const { return !contended_.empty(); }
    // Between polls. True if any has got its lock.
    bool admit_waiters();
    // Whether a long get has yet to read memory that has been detached.
    [[nodiscard]] bool reads_detached(const WindowState& window);
    void forget(const WindowState& window) { std::erase(contended_, window.id); }

  private:
    // The stream of a long put or accumulate. Its records may split an element.
    struct Inflow final : StreamConsumer { // NOLINT(*-member-init): as for a Sink
        void take(ConstBytes bytes) override;
        void write(ConstBytes elements);

        std::uint32_t id = 0;
        Server* server = nullptr;
        Peer* peer = nullptr;
        Effect effect{};
        std::uint16_t window = 0;
        std::uint64_t offset = 0;
        bool is_refused = false;
        std::size_t carried = 0;
        std::array<Byte, kMaxElementSize> carry;
    };

    // The stream of a long get, or of the copy that a long fetch has made.
    struct Outflow {
        std::uint32_t id = 0;
        Server* server = nullptr;
        const Peer* peer = nullptr;
        std::uint16_t window = 0;
        Run run{};
        Block copy;
    };

    void note_debt(const Peer& to, std::size_t size);
    void check_debt(const Peer& to);
    Effect read_effect(std::uint8_t action, Reader& in);
    static Waiter* waiter_for(WindowState& window, const Peer& peer);
    static void defer(Waiter& waiter, frame::Type type, ConstBytes rest);
    void serve(Peer& from, WindowState& window, const Piece& piece, Effect effect,
               std::uint32_t fetch_id, ConstBytes operands);
    void serve_long(Peer& from, WindowState& window, const Piece& piece, Effect effect,
                    std::uint32_t fetch_id);
    void refuse(Peer& to, const WindowState& window, Effect effect, std::uint32_t fetch_id);
    void begin_inflow(Peer& from, const Piece& piece, const Effect& effect, bool is_refused);
    void replay(const Waiter& waiter);
    void ask_for_lock(Peer& from, WindowState& window, Sync::Step step);
    bool admit_first(WindowState& window);
    void answer(Peer& to, const WindowState& window, Sync::Step step);

    WindowTable& windows_;
    Sender& sender_;
    Receiver& receiver_;
    Upcalls& upcalls_;
    Counters& counters_;
    RunList scattered_;
    Effect checked_{}; // the latest atomic one
    std::size_t unchecked_ = 0;
    BlockPool copies_{kCacheLine};
    Slab<Inflow> inflows_;
    Slab<Outflow> outflows_;
    std::vector<std::uint16_t> contended_; // windows with waiters
};

} // namespace mpisecure::rma
