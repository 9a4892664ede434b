#include "match/match_queues.h"

namespace mpisecure {
namespace {

std::size_t kind_of(const MatchKey& pattern) {
    return (pattern.source == kAny ? 1U : 0U) | (pattern.tag == kAny ? 2U : 0U);
}

MatchKey pattern_of_kind(std::size_t kind, const MatchKey& message) {
    return {message.context, (kind & 1) != 0 ? kAny : message.source,
            (kind & 2) != 0 ? kAny : message.tag};
}

} // namespace

void PostedQueue::post(Entry& entry, const MatchKey& pattern) {
    entry.pattern_ = pattern;
    entry.order_ = posted_++;
    queues_.push_back(pattern, entry);
    ++count_of_kind_[kind_of(pattern)];
}

void PostedQueue::remove(Entry& entry) {
    queues_.remove(entry.pattern_, entry);
    --count_of_kind_[kind_of(entry.pattern_)];
}

PostedQueue::Entry* PostedQueue::take_match(const MatchKey& message) {
    Entry* earliest = nullptr;
    for (std::size_t kind = 0; kind < kPatternKinds; ++kind) {
        if (count_of_kind_[kind] == 0)
            continue;
        auto* entry = static_cast<Entry*>(queues_.front(pattern_of_kind(kind, message)));
        if (entry != nullptr && (earliest == nullptr || entry->order_ < earliest->order_))
            earliest = entry;
    }
    if (earliest != nullptr)
        remove(*earliest);
    return earliest;
}

void UnexpectedQueue::add(Entry& entry, const MatchKey& message) {
    entry.key_ = message;
    for (std::size_t kind = 0; kind < kPatternKinds; ++kind) {
        entry.places_[kind].entry = &entry;
        queues_.push_back(pattern_of_kind(kind, message), entry.places_[kind]);
    }
}

void UnexpectedQueue::remove(Entry& entry) {
    for (std::size_t kind = 0; kind < kPatternKinds; ++kind)
        queues_.remove(pattern_of_kind(kind, entry.key_), entry.places_[kind]);
}

UnexpectedQueue::Entry* UnexpectedQueue::find(const MatchKey& pattern) const {
    const auto* place = static_cast<Entry::Place*>(queues_.front(pattern));
    return place != nullptr ? place->entry : nullptr;
}

UnexpectedQueue::Entry*
UnexpectedQueue::find_if(const MatchKey& pattern,
                         const std::function<bool(const Entry&)>& wanted) const {
    ListNode* first = queues_.front(pattern);
    for (ListNode* node = first; node != nullptr;
         node = node->next() != first ? node->next() : nullptr)
        if (Entry* entry = static_cast<Entry::Place*>(node)->entry; wanted(*entry))
            return entry;
    return nullptr;
}

} // namespace mpisecure
