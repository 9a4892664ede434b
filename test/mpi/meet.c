/* Two jobs that were started apart. They find each other through the file MEETING_PLACE. */
#include "check.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char* place;

static void work_with(MPI_Comm other_job, int high) {
    enum { BYTES = 300000 };
    MPI_Comm merged = MPI_COMM_NULL;
    int members = 0;
    int merged_rank = 0;
    MPI_Intercomm_merge(other_job, high, &merged);
    MPI_Comm_size(merged, &members);
    MPI_Comm_rank(merged, &merged_rank);
    unsigned char* own = pattern(BYTES, merged_rank);
    unsigned char* got = zeros(BYTES);
    for (int peer = 0; peer < members; peer++) {
        MPI_Sendrecv(own, BYTES, MPI_BYTE, peer, 0, got, BYTES, MPI_BYTE, peer, 0, merged,
                     MPI_STATUS_IGNORE);
        CHECK(is_pattern(got, BYTES, peer));
    }
    CHECK(members > size);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other_job);
    free(own);
    free(got);
}

static void server(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm clients = MPI_COMM_NULL;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK(symlink(port, place) == 0); /* it appears whole */
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &clients);
    work_with(clients, 0);
}

static void client(void) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm servers = MPI_COMM_NULL;
    while (readlink(place, port, sizeof port - 1) < 0)
        usleep(10000);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &servers);
    work_with(servers, 1);
}

static void client_that_dies(void) {
    client();
    _exit(EXIT_FAILURE);
}

/* The same for both: whichever binds first listens. */
static void join(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr* name = (const struct sockaddr*)&address;
    strncpy(address.sun_path, place, sizeof address.sun_path - 1);
    int link = socket(AF_UNIX, SOCK_STREAM, 0);
    const bool first = bind(link, name, sizeof address) == 0;
    if (first)
        CHECK(listen(link, 1) == 0 && (link = accept(link, NULL, NULL)) >= 0);
    while (!first && connect(link, name, sizeof address) != 0)
        usleep(10000);
    MPI_Comm other = MPI_COMM_NULL;
    MPI_Comm_join(link, &other);
    work_with(other, first);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"server", server},
                                             {"client", client},
                                             {"client-that-dies", client_that_dies},
                                             {"join", join}};
    place = getenv("MEETING_PLACE");
    CHECK(place != NULL);
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
