// A window's making and its end.
#include "protocol/rma/window.h"

#include "protocol/rma/segment_layout.h"

namespace mpisecure::rma {

Window::Window(Engine& engine, Upcalls& upcalls, Group& group, const mpisecure_window_shape& shape)
    : engine_(engine), upcalls_(upcalls), group_(group),
      all_are_mapped_(shape.size == (shape.segment != nullptr ? shape.part_count : 1)) {
    state_.id = shape.id;
    state_.rank = shape.rank;
    state_.is_dynamic = shape.is_dynamic;
    state_.targets.resize(shape.size);
    state_.posts = std::vector<Posts>(shape.size);
    if (shape.segment != nullptr) {
        map_parts(shape);
    } else {
        Target& own = add_target(shape.rank);
        own.memory = {number_of(shape.base), &own_control_};
        own.our_posts = own.its_posts;
        mapped_.push_back(shape.rank);
    }
    state_.memory = state_.targets[shape.rank]->memory;
    if (!state_.is_dynamic)
        state_.bounds.attach(0, shape.length);
    engine_.windows().add(state_);
}

void Window::map_parts(const mpisecure_window_shape& shape) {
    const std::span parts(shape.parts, shape.part_count);
    const SegmentLayout layout(parts);
    auto* const segment = static_cast<Byte*>(shape.segment);
    const auto own = static_cast<std::size_t>(
        std::ranges::find(parts, shape.rank, &mpisecure_part::rank) - parts.begin());
    for (std::size_t index = 0; index < parts.size(); ++index) {
        Target& target = add_target(parts[index].rank);
        target.memory = {number_of(segment + layout.start(index)),
                         reinterpret_cast<Control*>(segment + SegmentLayout::control(index))};
        target.its_posts = reinterpret_cast<Posts*>(segment + layout.posts(own, index));
        target.our_posts = reinterpret_cast<Posts*>(segment + layout.posts(index, own));
        mapped_.push_back(target.rank);
    }
}

Window::~Window() {
    engine_.remove_window(state_);
}

void* Window::address_of(std::uint32_t rank) const {
    const std::unique_ptr<Target>& known = state_.targets[rank];
    return known && known->is_mapped() ? address_at(known->memory.base) : nullptr;
}

Target& Window::add_target(std::uint32_t rank) {
    Target& added = *(state_.targets[rank] = std::make_unique<Target>(state_, rank));
    added.its_posts = &state_.posts[rank];
    return added;
}

Target& Window::target(std::uint32_t rank) {
    if (!state_.targets[rank]) [[unlikely]] {
        Peer& peer = group_.peer(rank);
        add_target(rank).peer = &peer;
    }
    Target& found = *state_.targets[rank];
    found.extent = extent_of(rank);
    return found;
}

// A frame that nothing answers must not find the window gone.
void Window::close() {
    require(is_between_epochs() && !origins_, "the window is freed inside an epoch");
    for (const std::unique_ptr<Target>& known : state_.targets)
        if (known && known->has_unconfirmed_frames)
            send(*known, {Sync::flush});
    for (const std::unique_ptr<Target>& known : state_.targets)
        if (known)
            wait_for_answers(*known);
    group_.barrier();
    state_.bounds = {};
    wait_until([this] { return !engine_.reads_detached(state_); });
}

} // namespace mpisecure::rma
