#include "launcher/proxy/proxy.h"

#include "base/io.h"
#include "base/text.h"
#include "keys/secret_exchange.h"
#include "launcher/errors.h"
#include "launcher/launcher.h"
#include "launcher/proxy/library_guard.h"
#include "net/connector.h"

#include <climits>
#include <fcntl.h>

namespace mpisecure {
namespace {

const Secret* job_secret = nullptr;
SecretSource job_secret_source = SecretSource::launcher;
constinit std::chrono::seconds link_timeout{};

std::vector<SecretOffer> secret_offers; // they are open for as long as this proxy lives

Secret from_standard_input() {
    // A terminal has echoed the secret into the job's output, so it must protect nothing.
    if (isatty(STDIN_FILENO) != 0)
        fail("refusing a job secret that came through a terminal: remove -t and RequestTTY from "
             "ssh's options");
    try {
        // mpiexec may be stopped. It closes this input, so a secret that is lost shows as its end.
        wait_for(STDIN_FILENO, POLLIN, Deadline::max());
        return read_job_secret(STDIN_FILENO, std::chrono::seconds(30));
    } catch (const Error& error) {
        fail("no job secret came on the proxy's standard input, which the launcher must pass on "
             "(ssh -n does not) and shell start-up files must not read: ",
             error.what());
    }
}

Secret follow(std::string_view route, std::string_view key_file_in_hex) {
    const std::string_view source = after_wire_version(route, "mpiexec");
    if (source == kStandardInputRoute)
        return from_standard_input();
    std::vector<Byte> key_file(key_file_in_hex.size() / 2);
    expect(read_hex(key_file_in_hex, key_file), "its arguments are garbled");
    SecretExchange exchange(source.starts_with(name_of(SecretSource::munge)),
                            std::string(text_of(key_file)));
    job_secret_source = exchange.source();
    return exchange.accept(route);
}

net::Connection shake_hands(Descriptor socket, const Secret& key, ProcessId self) try {
    // Held by a rank, it would hide this proxy's death from mpiexec.
    checked(fcntl(socket.get(), F_SETFD, FD_CLOEXEC));
    net::Call call(std::move(socket), net::Handshake(key, {net::Purpose::control, 0, self, 1}),
                   link_timeout);
    for (;;) {
        wait_for(call.socket.get(), POLLIN, Deadline::max());
        if (std::optional<net::Connection> connection = call.read())
            return std::move(*connection);
    }
} catch (const Error& error) {
    fail("mpiexec did not admit this proxy: ", error.what());
}

} // namespace

void take_proxy_arguments(char** arguments) {
    std::map<std::string_view, std::string_view> ours = {{"--secret-route", ""},
                                                         {"--key-file", "x"},
                                                         {"--link-timeout", "60"},
                                                         {"--allow-other-mpi", "no"}};
    char** kept = arguments;
    for (; *arguments != nullptr; ++arguments)
        if (const auto found = ours.find(*arguments);
            found != ours.end() && arguments[1] != nullptr)
            found->second = *++arguments;
        else
            *kept++ = *arguments;
    *kept = nullptr;
    if (ours["--secret-route"].empty())
        fail("this proxy was not started by mpich-secure's mpiexec");
    job_secret = new Secret(follow(ours["--secret-route"], ours["--key-file"].substr(1)));
    link_timeout =
        std::chrono::seconds(whole_number("--link-timeout", ours["--link-timeout"], 1, INT_MAX));
    if (ours["--allow-other-mpi"] == "yes")
        allow_other_mpi();
}

std::unique_ptr<ControlConnection> connect_to_mpiexec(const MpiexecAddress& mpiexec,
                                                      ProcessId self) {
    constexpr const char* kVariable = "HYDI_CONTROL_FD";
    Secret key = control_key(*job_secret, self.world);
    const char* handed_down = std::getenv(kVariable);
    net::Connection connection =
        handed_down != nullptr
            ? shake_hands(Descriptor(whole_number(kVariable, handed_down, 0)), key, self)
            : dial(mpiexec, std::move(key), self, link_timeout);
    unsetenv(kVariable); // a rank may run another mpiexec
    std::string peer = "mpiexec on " + net::name_of_far_end(connection.socket);
    return std::make_unique<ControlConnection>(std::move(connection), self, std::move(peer),
                                               link_timeout);
}

const SecretOffer& secret_offer_of(std::size_t index) {
    return secret_offers.at(index);
}

} // namespace mpisecure

const char* const* mpisecure_proxy_more_variables(void) {
    using namespace mpisecure;
    static Words pairs;
    static std::vector<char*> pointers;
    const bool made = attempt([] {
        // Only the next rank is to inherit its offer.
        if (!secret_offers.empty())
            checked(fcntl(secret_offers.back().for_rank.get(), F_SETFD, FD_CLOEXEC));
        secret_offers.push_back(offer_job_secret(*job_secret, job_secret_source));
        pairs = guard_variables();
        pairs.insert(pairs.end(), {kSecretVariable, concat(secret_offers.back().for_rank.get())});
        pointers = pointers_to(pairs);
    });
    return made ? pointers.data() : nullptr;
}
