// mpiexec's side of launcher.h.
#include "base/sockets.h"
#include "keys/job_secret.h"
#include "keys/key_file.h"
#include "launcher/connections.h"
#include "launcher/environment.h"
#include "launcher/launcher.h"
#include "launcher/proxy_listener.h"
#include "launcher/secret_route.h"
#include "settings/policy.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/wait.h>

using namespace mpisecure;

namespace {

void refuse_unprotected(std::string_view launcher, bool pmi_port, bool name_server) {
    if (launcher == "persist")
        fail("-launcher persist is refused, because its daemons run whatever anyone sends them. "
             "Use -launcher ssh");
    if (pmi_port)
        fail("-pmi-port is refused, because it serves PMI in clear to whoever connects. Leave it "
             "out, and ranks inherit a descriptor instead");
    if (name_server)
        fail("-nameserver is refused, because its traffic is in clear and unauthenticated. "
             "MPI_Publish_name works within one mpiexec; between jobs, pass the port's name in a "
             "file");
}

// mpiexec reads only these two. Ranks check the rest, and may be given other values.
const char* own_setting(const SettingDefinition& definition) {
    const bool own =
        &definition == find_setting("KEY_FILE") || &definition == find_setting("TIMEOUT");
    return own ? setting_from_environment(definition) : nullptr;
}

class Launch : NonCopyable {
  public:
    Launch(std::string_view launcher, bool launcher_is_private)
        : secret(launcher_is_private ? Secret::random() : derive_secret(launcher)) {}

    const Settings settings = read_settings(Policy::installed().over(own_setting));
    SecretRoute route;
    const Secret secret;
    const std::string route_description = route.describe();
    ProxyListener proxy_listener{secret, settings.timeout};

  private:
    Secret derive_secret(std::string_view launcher) try {
        const Secret user_key = read_key_file(key_file_path(settings.key_file));
        route.key_file = {{}, fingerprint_of(user_key), settings.key_file};
        fill_randomly(route.key_file->nonce);
        return route.key_file->secret_from(user_key);
    } catch (const Error& error) {
        fail("this ", launcher,
             " launcher cannot carry a secret privately, so the job needs -launcher ssh or a key "
             "file, and we ",
             error.what());
    }
};

// Never destroyed: a forked child that exits has no keys to wipe.
Launch* launch = nullptr;
int bad_end = 0;

} // namespace

bool mpisecure_mpiexec_start(const char* launcher, const char* program, bool pmi_port,
                             bool name_server) {
    return attempt([=] {
        refuse_unprotected(launcher, pmi_port, name_server);
        launch = new Launch(launcher, is_private(launcher, program != nullptr ? program : ""));
        if (launch->route.key_file)
            reduce_environment();
    });
}

const char* mpisecure_mpiexec_secret_route(void) {
    return launch->route_description.c_str();
}

int mpisecure_mpiexec_timeout(void) {
    return static_cast<int>(launch->settings.timeout.count());
}

bool mpisecure_mpiexec_sends_secret(void) {
    return !launch->route.key_file;
}

void mpisecure_mpiexec_send_secret(int launcher_input) {
    try {
        write_job_secret(launcher_input, launch->secret);
    } catch (const Error&) {
        // A launcher that has ended, or closed its input, is reported where that is noticed.
    }
}

void mpisecure_mpiexec_accept(int listener, int group) {
    // A stray that resets its connection must neither block us nor end the job.
    fcntl(listener, F_SETFL, O_NONBLOCK);
    Descriptor socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket)
        return;
    const int yes = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    attempt([&] {
        launch->proxy_listener.add(std::move(socket), static_cast<std::uint32_t>(group),
                                   deadline_in(ProxyListener::kPatience));
    });
}

bool mpisecure_mpiexec_expect(int local_proxy, int group) {
    return attempt([=] {
        checked(fcntl(local_proxy, F_SETFD, FD_CLOEXEC));
        launch->proxy_listener.add(Descriptor(local_proxy), static_cast<std::uint32_t>(group),
                                   Deadline::max());
    });
}

int mpisecure_mpiexec_listener_events(void) {
    return launch->proxy_listener.descriptor();
}

bool mpisecure_mpiexec_admit(int* socket, int* group) {
    *socket = -1;
    return attempt([=] {
        if (auto proxy = launch->proxy_listener.step()) {
            seal_socket(
                proxy->socket.get(), std::move(proxy->stream),
                concat("proxy ", proxy->id.proxy, " on ", host_at_other_end(proxy->socket.get())),
                true);
            *group = static_cast<int>(proxy->id.group);
            *socket = proxy->socket.release();
        }
    });
}

bool mpisecure_mpiexec_launch_failed(const int* pids, int count, const char* host) {
    return !attempt([=] {
        for (const int pid : std::span(pids, static_cast<std::size_t>(count))) {
            siginfo_t end{};
            if (pid > 0 &&
                waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                end.si_pid != 0 && end.si_status != 0)
                fail("the launcher failed before the proxy on ", host, " had connected");
        }
    });
}

int mpisecure_mpiexec_find_deserter(int* statuses, int count, bool has_company) {
    int deserter = -1;
    for (int rank = 0; rank < count; ++rank) {
        int& status = statuses[rank];
        const bool unfinalized = (status & MPISECURE_UNFINALIZED) != 0;
        status &= ~MPISECURE_UNFINALIZED;
        if (unfinalized && has_company && deserter < 0 && WIFEXITED(status)) {
            deserter = rank;
            status = status != 0 ? status : W_EXITCODE(1, 0);
            complain("a rank has ended without calling MPI_Finalize");
        }
    }
    return deserter;
}

void mpisecure_mpiexec_note_bad_end(int status) {
    bad_end = bad_end != 0 ? bad_end : status;
}

int mpisecure_mpiexec_bad_end(void) {
    return bad_end;
}
