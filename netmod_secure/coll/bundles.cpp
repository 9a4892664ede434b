#include "coll/bundles.h"

namespace mpisecure {

std::size_t Bundles::table_size(ConstBytes bundle) {
    return kCountSize + Reader(bundle).get<std::uint32_t>() * kEntrySize;
}

void Bundles::send(std::span<const Rank> to, std::span<const BundledBlock> blocks) {
    while (!blocks.empty()) {
        std::size_t count = 0;
        std::size_t size = kCountSize;
        do
            size += cost_of(blocks[count++]);
        while (count < blocks.size() && size + cost_of(blocks[count]) <= kLargest);
        send_one(to, blocks.first(count), size);
        blocks = blocks.subspan(count);
    }
}

void Bundles::send_one(std::span<const Rank> to, std::span<const BundledBlock> blocks,
                       std::size_t size) {
    Transfer& bundle = outgoing_.emplace_back(Transfer{call_.types.allocate(size)});
    Writer out({bundle.memory.get(), size});
    out.put(static_cast<std::uint32_t>(blocks.size()));
    for (const BundledBlock& block : blocks) {
        out.put(block.origin);
        out.put(block.destination);
        out.put(static_cast<std::uint32_t>(block.data.size));
        out.put(block.marks);
    }
    for (const BundledBlock& block : blocks)
        call_.types.copy_region(block.data, out.reserve(block.data.size));
    // Each rank begins with the one after it, so that not all send to the same at once.
    for (std::size_t step = 1; step <= to.size(); ++step)
        if (const Rank other = to[(call_.map.place_of(call_.rank) + step) % to.size()];
            other != call_.rank)
            call_.send(other, {MessageKind::bundle, call_.rank}, out.written(), bundle.pending);
    if (bundle.pending == 0)
        outgoing_.pop_back();
}

bool Bundles::all_sent() {
    outgoing_.remove_if([](const Transfer& bundle) { return bundle.pending == 0; });
    return outgoing_.empty();
}

std::vector<BundledBlock> Bundles::receive() {
    if (!incoming_.memory) {
        Message* message = call_.take(MessageKind::bundle);
        if (message == nullptr)
            return {};
        expect(message->size <= kLargest, "a bundle is too long");
        incoming_.size = message->size;
        incoming_.memory = call_.types.allocate(message->size);
        call_.receive(*message, Bytes(incoming_.memory.get(), incoming_.size), incoming_.pending);
    }
    if (incoming_.pending != 0)
        return {};
    const auto keeper = std::make_shared<Block>(std::move(incoming_.memory));
    const Bytes bundle(keeper->get(), incoming_.size);
    Reader data(bundle);
    Reader table(data.take(table_size(bundle)));
    std::vector<BundledBlock> blocks(table.get<std::uint32_t>());
    expect(!blocks.empty(), "a bundle is empty");
    for (BundledBlock& block : blocks) {
        block.origin = table.get<Rank>();
        block.destination = table.get<Rank>();
        const std::size_t size = data.take(table.get<std::uint32_t>()).size();
        block.marks = table.get<Marks>();
        block.data = bundle.last(data.remaining() + size).first(size);
        block.keeper = keeper;
        expect(block.origin < call_.map.ranks() && block.origin != call_.rank &&
                   block.destination < call_.map.ranks(),
               "a bundle names no other rank of the communicator");
    }
    expect(data.remaining() == 0, "a bundle is longer than its blocks");
    return blocks;
}

} // namespace mpisecure
