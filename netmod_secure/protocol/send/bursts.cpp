#include "protocol/send/bursts.h"

namespace mpisecure {
namespace {

constexpr std::size_t kMostOpen = 64;
// Longer than it takes to fill a burst, so the program has computed meanwhile. One whose sends
// block has more reason to expect that they have left.
constexpr std::chrono::microseconds kLateBurst(100);
constexpr std::chrono::microseconds kLateBlockingBurst(10);
constexpr std::chrono::nanoseconds kTimeForAMessage(250);
constexpr std::size_t kFewestSkipped = 16;
constexpr std::size_t kMostSkipped = 4096;

} // namespace

[[gnu::noinline]] bool Bursts::begin(Peer& peer, std::size_t size, Gather gather) {
    const bool blocks = gather == MPISECURE_IN_A_ROW;
    if (Pause& pause = pauses_.at(blocks ? 1 : 0); pause.left != 0) {
        --pause.left;
        return false;
    }
    const std::size_t limit = outbox_.burst_size(peer);
    if (2 * size > limit || !post(peer) || !peer.send_flow.window_open() ||
        open_count_ == kMostOpen)
        return false;
    OpenRecord& burst = peer.send.record_;
    const std::size_t room = limit + RecordBuilder::update_size();
    burst.burst_memory_ = memory_.take(room);
    burst.burst_began_ = upcalls_.now();
    RecordBuilder::open(peer, {burst.burst_memory_.get(), room}, limit);
    open_.push_back(burst);
    ++open_count_;
    ++records_;
    sends_block_ = blocks;
    return true;
}

[[gnu::noinline]] bool Bursts::post(OpenRecord& burst) {
    const auto messages_since_post = static_cast<int>(messages_ - messages_at_post_);
    const bool is_late =
        upcalls_.now() - burst.burst_began_ >
        (sends_block_ ? kLateBlockingBurst : kLateBurst) + kTimeForAMessage * messages_since_post;
    if (!builder_.try_post(burst.peer_))
        return false;
    late_ = late_ || is_late;
    messages_at_post_ = open_count_ == 1 ? messages_ : messages_at_post_;
    drop(burst.peer_);
    return true;
}

void Bursts::drop(Peer& peer) {
    OpenRecord& burst = peer.send.record_;
    open_count_ -= burst.linked() ? 1U : 0U;
    burst.unlink();
    burst.burst_memory_.reset();
    RecordBuilder::close(peer);
}

Bursts::~Bursts() {
    while (!open_.empty())
        drop(open_.front().peer_);
}

[[gnu::noinline]] void Bursts::post_all() {
    List<OpenRecord> waiting;
    while (!open_.empty()) {
        OpenRecord& burst = open_.front();
        if (!post(burst))
            waiting.push_back(burst);
    }
    while (!waiting.empty())
        open_.push_back(waiting.front());
    judge_round();
}

void Bursts::judge_round() {
    Pause& pause = pauses_.at(sends_block_ ? 1 : 0);
    if (messages_ != 0 && (late_ || messages_ == records_))
        pause.left = pause.length = std::clamp(2 * pause.length, kFewestSkipped, kMostSkipped);
    else if (messages_ != 0)
        pause.length -= std::min(pause.length, kFewestSkipped);
    messages_ = messages_at_post_ = records_ = 0;
    late_ = false;
}

} // namespace mpisecure
