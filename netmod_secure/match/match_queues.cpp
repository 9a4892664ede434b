#include "match/match_queues.h"

namespace mpisecure {
namespace {

bool matches(const MatchKey& pattern, const MatchKey& message) {
    return (pattern.tag == message.tag || pattern.tag == kAny) &&
           (pattern.source == message.source || pattern.source == kAny) &&
           pattern.context == message.context;
}

std::size_t kind_of(const MatchKey& pattern) {
    return (pattern.source == kAny ? 1U : 0U) | (pattern.tag == kAny ? 2U : 0U);
}

MatchKey pattern_of_kind(std::size_t kind, const MatchKey& message) {
    return {message.context, (kind & 1) != 0 ? kAny : message.source,
            (kind & 2) != 0 ? kAny : message.tag};
}

} // namespace

void PostedQueue::post(Entry& entry, const MatchKey& pattern) {
    entry.queued_ = {pattern, Tier::unsearched, posted_++};
    unsearched_.push_back(entry);
    if (log_ != nullptr) [[unlikely]]
        log_->added(entry.queued_.order);
}

[[gnu::noinline]] void PostedQueue::pass_over(Entry& entry) {
    ++passed_over_;
    entry.queued_.tier = fast_.add(entry.queued_.key, entry) ? Tier::fast : Tier::overflow;
    if (entry.queued_.tier == Tier::fast)
        return;
    if (overflow_.empty())
        overflowing_from_ = entry.queued_.order;
    overflow_.push_back(entry.queued_.key, entry);
    ++overflow_of_kind_[kind_of(entry.queued_.key)];
}

void PostedQueue::remove(Entry& entry) {
    if (log_ != nullptr) [[unlikely]]
        log_->removed(entry.queued_.order);
    entry.queued_.tier == Tier::unsearched ? entry.unlink() : remove_passed_over(entry);
}

[[gnu::noinline]] void PostedQueue::remove_passed_over(Entry& entry) {
    --passed_over_;
    if (entry.queued_.tier == Tier::fast)
        return fast_.remove(entry);
    overflow_.remove(entry.queued_.key, entry);
    --overflow_of_kind_[kind_of(entry.queued_.key)];
}

[[gnu::noinline]] PostedQueue::Entry* PostedQueue::find_passed_over(MatchKey message) const {
    Entry* earliest = fast_.find(
        [&](const MatchKey& pattern, const Entry& /*any*/) { return matches(pattern, message); });
    const bool settled =
        overflow_.empty() || (earliest != nullptr && earliest->queued_.order < overflowing_from_);
    for (std::size_t kind = 0; !settled && kind < kPatternKinds; ++kind) {
        if (overflow_of_kind_[kind] == 0)
            continue;
        auto* entry = static_cast<Entry*>(overflow_.front(pattern_of_kind(kind, message)));
        if (entry != nullptr &&
            (earliest == nullptr || entry->queued_.order < earliest->queued_.order))
            earliest = entry;
    }
    return earliest;
}

PostedQueue::Entry* PostedQueue::take_match(const MatchKey& message) {
    Entry* earliest = passed_over_ != 0 ? find_passed_over(message) : nullptr;
    while (earliest == nullptr && !unsearched_.empty()) {
        if (matches(unsearched_.front().queued_.key, message))
            earliest = &unsearched_.front();
        else
            pass_over(unsearched_.pop_front());
    }
    if (log_ != nullptr) [[unlikely]]
        earliest != nullptr ? log_->found(earliest->queued_.order) : log_->missed();
    if (earliest != nullptr)
        remove(*earliest);
    return earliest;
}

void UnexpectedQueue::add(Entry& entry, const MatchKey& message) {
    entry.queued_ = {message, Tier::unsearched, added_++};
    entry.places_[0].entry = &entry;
    unsearched_.push_back(entry.places_[0]);
    if (log_ != nullptr) [[unlikely]]
        log_->added(entry.queued_.order);
}

[[gnu::noinline]] void UnexpectedQueue::pass_over(Entry& entry) {
    ++passed_over_;
    entry.queued_.tier = fast_.add(entry.queued_.key, entry) ? Tier::fast : Tier::overflow;
    for (std::size_t kind = 0; entry.queued_.tier == Tier::overflow && kind < kPatternKinds;
         ++kind) {
        entry.places_[kind].entry = &entry;
        overflow_.push_back(pattern_of_kind(kind, entry.queued_.key), entry.places_[kind]);
    }
}

void UnexpectedQueue::remove(Entry& entry) {
    if (log_ != nullptr) [[unlikely]]
        log_->removed(entry.queued_.order);
    entry.queued_.tier == Tier::unsearched ? entry.places_[0].unlink() : remove_passed_over(entry);
}

[[gnu::noinline]] void UnexpectedQueue::remove_passed_over(Entry& entry) {
    --passed_over_;
    if (entry.queued_.tier == Tier::fast)
        return fast_.remove(entry);
    for (std::size_t kind = 0; kind < kPatternKinds; ++kind)
        overflow_.remove(pattern_of_kind(kind, entry.queued_.key), entry.places_[kind]);
}

UnexpectedQueue::Entry* UnexpectedQueue::take_match(const MatchKey& pattern) {
    Entry* earliest = find(pattern);
    if (log_ != nullptr) [[unlikely]]
        earliest != nullptr ? log_->found(earliest->queued_.order) : log_->missed();
    if (earliest != nullptr)
        remove(*earliest);
    return earliest;
}

[[gnu::noinline]] UnexpectedQueue::Entry*
UnexpectedQueue::find_passed_over(MatchKey pattern) const {
    Entry* fast = fast_.find(
        [&](const MatchKey& message, const Entry& /*any*/) { return matches(pattern, message); });
    const auto* place =
        overflow_.empty() ? nullptr : static_cast<Entry::Place*>(overflow_.front(pattern));
    if (place == nullptr || (fast != nullptr && fast->queued_.order < place->entry->queued_.order))
        return fast;
    return place->entry;
}

UnexpectedQueue::Entry* UnexpectedQueue::find(const MatchKey& pattern) {
    Entry* earliest = passed_over_ != 0 ? find_passed_over(pattern) : nullptr;
    while (earliest == nullptr && !unsearched_.empty()) {
        if (matches(pattern, unsearched_.front().entry->queued_.key))
            earliest = unsearched_.front().entry;
        else
            pass_over(*unsearched_.pop_front().entry);
    }
    return earliest;
}

} // namespace mpisecure
