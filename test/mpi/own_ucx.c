/* A program that uses UCX itself, beside MPI. verbs_spy.c must be preloaded. */
#include "check.h"

#include <dlfcn.h>
#include <ucp/api/ucp.h>

static void connect_to_itself(void) {
    const ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_AM};
    const ucp_worker_params_t any_worker = {0};
    ucp_context_h context = NULL;
    ucp_worker_h worker = NULL;
    ucp_address_t* address = NULL;
    size_t length = 0;
    CHECK(ucp_init(&wanted, NULL, &context) == UCS_OK &&
          ucp_worker_create(context, &any_worker, &worker) == UCS_OK &&
          ucp_worker_get_address(worker, &address, &length) == UCS_OK);
    const ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                .address = address};
    ucp_ep_h endpoint = NULL;
    CHECK(ucp_ep_create(worker, &to, &endpoint) == UCS_OK);
    void (*report)(void) = NULL;
    *(void**)&report = dlsym(RTLD_DEFAULT, "report_verbs");
    CHECK(report != NULL);
    report();
}

static void beside_mpi(void) {
    for (int round = 0; round < 5; round++)
        MPI_Barrier(WORLD);
    if (rank == 0)
        connect_to_itself();
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"beside-mpi", beside_mpi}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
