// An intrusive queue: it allocates nothing, and an item leaves it in constant time.
#pragma once

namespace mpisecure {

// One link of a ring. A link that is in no list is a ring of its own.
class ListNode {
  public:
    ListNode() = default;
    ListNode(const ListNode&) = delete;
    ListNode& operator=(const ListNode&) = delete;

    [[nodiscard]] bool linked() const { return next_ != this; }
    [[nodiscard]] ListNode* next() const { return next_; }
    [[nodiscard]] ListNode* previous() const { return previous_; }

    void unlink() {
        previous_->next_ = next_;
        next_->previous_ = previous_;
        next_ = previous_ = this;
    }

    void move_before(ListNode& other) {
        unlink();
        next_ = &other;
        previous_ = other.previous_;
        previous_->next_ = other.previous_ = this;
    }

  private:
    ListNode* next_ = this;
    ListNode* previous_ = this;
};

// T derives from ListNode. The list does not own its items.
template <class T>
class List {
  public:
    [[nodiscard]] bool empty() const { return !head_.linked(); }
    [[nodiscard]] T& front() const { return static_cast<T&>(*head_.next()); }

    [[nodiscard]] T& back() const { return static_cast<T&>(*head_.previous()); }

    // Takes the item out of any list that it was in.
    void push_back(T& item) { item.move_before(head_); }

    void push_front(T& item) {
        item.unlink();
        item.move_before(*head_.next());
    }

    template <class Visit>
    void for_each(Visit visit) const {
        for (ListNode* node = head_.next(); node != &head_; node = node->next())
            visit(static_cast<T&>(*node));
    }

    // The first item that `matches`, or null.
    template <class Matches>
    [[nodiscard]] T* find(Matches matches) const {
        for (ListNode* node = head_.next(); node != &head_; node = node->next())
            if (matches(static_cast<T&>(*node)))
                return static_cast<T*>(node);
        return nullptr;
    }

    // Null for the last.
    [[nodiscard]] T* after(const T& item) const {
        return item.next() != &head_ ? static_cast<T*>(item.next()) : nullptr;
    }

    T& pop_front() {
        T& item = front();
        item.unlink();
        return item;
    }

  private:
    ListNode head_;
};

} // namespace mpisecure
