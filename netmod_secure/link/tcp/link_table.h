#pragma once

#include "link/tcp/tcp_link.h"
#include "net/interfaces.h"

#include <map>

namespace mpisecure::tcp {

// A transport's links, by peer.
class LinkTable : NonCopyable {
  public:
    // They must outlive it.
    explicit LinkTable(const net::Interfaces& interfaces);

    TcpLink& link_to(ProcessId peer) {
        return links_.try_emplace(peer, context_, peer).first->second;
    }
    bool poll(LinkListener& listener);
    void watch(net::PollSet& events) const;
    [[nodiscard]] Level backlog() const { return context_.send_buffers.backlog; }

    [[nodiscard]] bool awaits_connection(ProcessId peer) const;
    void attach(ProcessId peer, net::Connection connection);
    void give_up(ProcessId peer, net::LinkFailure failure);
    // Once in each check interval.
    void check_links();

  private:
    bool report_given_up(LinkListener& listener);
    bool flush_all();

    const net::Interfaces& interfaces_;
    TcpLinkContext context_;
    std::map<ProcessId, TcpLink> links_; // an ended link stays, so that no second one is made
    std::vector<std::pair<TcpLink*, net::LinkFailure>> given_up_;
    TcpLink* latest_ = nullptr;
    int reads_in_vain_ = 0;
    bool skipped_others_ = false;
};

} // namespace mpisecure::tcp
