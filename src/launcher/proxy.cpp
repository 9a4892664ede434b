// A proxy's side of launcher.h.
#include "base/io.h"
#include "base/sockets.h"
#include "keys/job_secret.h"
#include "launcher/connections.h"
#include "launcher/launcher.h"
#include "launcher/secret_route.h"

#include <fcntl.h>

using namespace mpisecure;

namespace {

// mpiexec answers only when it has started every launcher.
constexpr std::chrono::minutes kWaitForWelcome{15};

const Secret* job_secret = nullptr;

Agreement shake_hands(int socket, ProxyId id) try {
    const ProxyHandshake handshake(*job_secret, id);
    send_all(socket, handshake.hello());
    Welcome welcome{};
    read_exactly(socket, welcome, deadline_in(kWaitForWelcome));
    return handshake.finish(welcome);
} catch (const Malformed& reason) {
    fail("authentication failed for mpiexec's answer: ", reason.what());
} catch (const Error& error) {
    fail("mpiexec did not admit this proxy: ", error.what());
}

} // namespace

bool mpisecure_proxy_get_secret(const char* route) {
    return attempt([=] { job_secret = new Secret(follow(SecretRoute::parse(route))); });
}

bool mpisecure_proxy_connect(int socket, int group, int proxy) {
    return attempt([=] {
        if (job_secret == nullptr)
            fail("this proxy was not started by mpich-secure's mpiexec");
        // Held by a rank, it would hide this proxy's death from mpiexec.
        checked(fcntl(socket, F_SETFD, FD_CLOEXEC));
        Agreement agreement = shake_hands(
            socket, {static_cast<std::uint32_t>(group), static_cast<std::uint32_t>(proxy)});
        seal_socket(socket, std::make_unique<ControlStream>(std::move(agreement)),
                    "mpiexec on " + host_at_other_end(socket), false);
    });
}

int mpisecure_proxy_offer_secret(void) {
    int descriptor = -1;
    attempt([&] {
        SecretOffer offer = offer_job_secret(*job_secret);
        offer.kept.release(); // it is open for as long as this proxy lives
        descriptor = offer.for_rank.release();
    });
    return descriptor;
}

const char* mpisecure_proxy_secret_variable(void) {
    return kSecretVariable;
}
