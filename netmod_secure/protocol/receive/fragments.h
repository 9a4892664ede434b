#pragma once

#include "base/block_pool.h"
#include "protocol/peer.h"

namespace mpisecure {

// Joins frames that were too long for one record of their link.
class Fragments : NonCopyable {
  public:
    // Reads a fragment frame and the rest of its record. After the last, it gives the joined
    // frames, which last until the next call. Otherwise it gives nothing.
    [[gnu::noinline]] ConstBytes add(const Peer& peer, Reader& in) {
        const std::size_t total = frame::read<frame::Fragment>(in).total;
        expect(total <= frame::kMaxFragmentedSize, "its fragmented frames are too long");
        auto joining = std::ranges::find(unfinished_, &peer, &Joining::peer);
        if (joining == unfinished_.end())
            joining = unfinished_.insert(joining, {&peer, pool_.take(total), total});
        const ConstBytes piece = in.take(in.remaining());
        expect(total == joining->total && piece.size() <= total - joining->filled,
               "its fragments do not add up");
        copy_bytes(piece, joining->frames.get() + joining->filled);
        joining->filled += piece.size();
        if (joining->filled != total)
            return {};
        finished_ = std::move(joining->frames);
        unfinished_.erase(joining);
        return {finished_.get(), total};
    }

  private:
    struct Joining {
        const Peer* peer;
        Block frames;
        std::size_t total;
        std::size_t filled = 0;
    };

    BlockPool pool_{kCacheLine};
    std::vector<Joining> unfinished_; // at most one for each peer
    Block finished_;
};

} // namespace mpisecure
