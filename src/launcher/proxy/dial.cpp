#include "launcher/proxy/dial.h"

#include "base/io.h"
#include "base/threads.h"
#include "launcher/words.h"
#include "net/connector.h"

#include <future>
#include <netdb.h>

namespace mpisecure {
namespace {

struct LookUp {
    std::vector<net::IpAddress> hosts;
    int error = EAI_AGAIN; // if there are none
};

LookUp look_up(const std::string& names) {
    LookUp result{{}, EAI_NONAME};
    for (const std::string& name : split_words(names, ",")) {
        addrinfo* first = nullptr;
        if (const int error = getaddrinfo(name.c_str(), nullptr, nullptr, &first); error != 0) {
            result.error = result.error == EAI_AGAIN ? EAI_AGAIN : error;
            continue;
        }
        for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next)
            if (const auto host = net::IpAddress::from(entry->ai_addr);
                host && std::ranges::count(result.hosts, *host) == 0)
                result.hosts.push_back(*host);
        freeaddrinfo(first);
    }
    return result;
}

// In a thread, because a firewall may silence the name servers too. It is left behind only once
// the time is up, and the proxy is about to end.
std::vector<net::IpAddress> addresses_of(const std::string& names, liveness::Patience& patience) {
    for (;; std::this_thread::sleep_for(liveness::kHeadStart)) {
        std::packaged_task<LookUp()> task([names] { return look_up(names); });
        std::future<LookUp> done = task.get_future();
        std::thread thread = start_thread(std::move(task));
        bool in_time = false;
        while (!in_time && !patience.has_run_out())
            in_time = done.wait_for(liveness::kHeadStart) == std::future_status::ready;
        in_time ? thread.join() : thread.detach();
        const LookUp result = in_time ? done.get() : LookUp{};
        if (!result.hosts.empty())
            return result.hosts;
        if (result.error != EAI_AGAIN || patience.has_run_out())
            fail(gai_strerror(result.error));
    }
}

} // namespace

net::Connection dial(const MpiexecAddress& mpiexec, Secret key, ProcessId self,
                     std::chrono::seconds timeout) try {
    liveness::Patience patience(liveness::time_to_reach_mpiexec(timeout));
    net::Connector connector(
        self,
        {net::Purpose::control,
         std::move(key),
         {addresses_of(mpiexec.hosts, patience), mpiexec.port, mpiexec.retries}},
        timeout);
    for (net::PollSet events;; events.wait()) {
        connector.drop_dead_calls();
        std::optional<net::Connector::Outcome> outcome = connector.step(events);
        if (auto* connection = outcome ? std::get_if<net::Connection>(&*outcome) : nullptr)
            return std::move(*connection);
        if (outcome && std::get<net::LinkFailure>(*outcome).kind == net::LinkFailure::Kind::damaged)
            fail("authentication failed for the end of its handshake");
        // mpiexec may be stopped, or still launching. A call that fails late is followed by
        // another.
        if (connector.has_call())
            patience.renew();
        if (outcome || patience.has_run_out()) {
            const std::string causes = connector.dialler().causes();
            const bool was_forged = causes.find("authentication failed") != std::string::npos;
            fail(connector.dialler().first_cause(), was_forged ? causes : "");
        }
        events.wake_by(events.now() + liveness::check_interval(timeout));
    }
} catch (const Error& error) {
    fail("unable to connect to mpiexec on ", mpiexec.hosts, " at port ", mpiexec.port, ": ",
         error.what(),
         ". If a firewall blocks that port, set MPIEXEC_PORT_RANGE to ports that it lets through, "
         "in the environment or the policy file, or name another address with -localhost");
}

} // namespace mpisecure
