/* What the Hydra patches call. A function that fails has printed the cause. */
#pragma once

#include "launcher/library_guard.h"

#include <stdbool.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As read and write, but sealed on a control connection. Each write makes its own
 * records, so nothing stays hidden from poll once a whole command has been read. */
ssize_t mpisecure_launcher_read(int descriptor, void* buffer, size_t size);
ssize_t mpisecure_launcher_write(int descriptor, const void* buffer, size_t size);

/* For a barrier that waits for a rank that has ended. */
void mpisecure_launcher_report_lone_start(void);

/* In mpiexec, first: refuses what cannot be protected, and makes the job secret.
 * `program` is what -launcher-exec gave, or null. */
bool mpisecure_mpiexec_start(const char* launcher, const char* program, bool pmi_port,
                             bool name_server);
/* The argument that tells a proxy how it gets the secret. */
const char* mpisecure_mpiexec_secret_route(void);
/* In seconds. */
int mpisecure_mpiexec_timeout(void);
bool mpisecure_mpiexec_sends_secret(void);
void mpisecure_mpiexec_send_secret(int launcher_input);

/* A connection that may be a proxy's waits in the proxy listener until it has shown that. */
void mpisecure_mpiexec_accept(int listener, int group);
bool mpisecure_mpiexec_expect(int local_proxy, int group);
/* Call mpisecure_mpiexec_admit when this is readable. It is, once a second. */
int mpisecure_mpiexec_listener_events(void);
/* Gives a sealed socket and its group, or -1 if none is ready. */
bool mpisecure_mpiexec_admit(int* socket, int* group);
/* Whether one of these children has ended badly, and so `host` will never connect. */
bool mpisecure_mpiexec_launch_failed(const int* pids, int count, const char* host);

/* A proxy adds this to the wait status of a rank that started MPI and never finalized. */
enum { MPISECURE_UNFINALIZED = 1 << 16 };
/* Clears those marks. Gives the first such rank, whose status is then a failure, or -1.
 * A job's only process may end as it likes. */
int mpisecure_mpiexec_find_deserter(int* statuses, int count, bool has_company);

/* The wait status of the process, of any group, for which the job was ended; or else zero. */
void mpisecure_mpiexec_note_bad_end(int status);
int mpisecure_mpiexec_bad_end(void);

struct mpisecure_mpiexec_address {
    const char* host;
    int port;
    int retries; /* after a refusal */
};

/* In a proxy, in this order. */
bool mpisecure_proxy_get_secret(const char* route);
bool mpisecure_proxy_set_timeout(const char* seconds);
/* `socket` is one that mpiexec handed down. If that is negative, it gets a new one. */
bool mpisecure_proxy_connect(int* socket, const struct mpisecure_mpiexec_address* mpiexec,
                             int group, int proxy);
/* A descriptor for one rank to inherit, or -1. */
int mpisecure_proxy_offer_secret(void);
/* The environment variable that tells the rank that descriptor's number. */
const char* mpisecure_proxy_secret_variable(void);

#ifdef __cplusplus
}
#endif
