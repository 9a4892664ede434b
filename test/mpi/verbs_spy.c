/* Preloaded, it sees what reaches libibverbs, after anything that we have changed. With LIE set, it
 * stands for an adapter that grants remote access whatever it is told ("grants"), or that does not
 * answer ("refuses"). */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova2
#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

enum {
    MOST = 1000,
    REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC
};

/* Those that exist, with the access that was asked for. */
struct objects {
    const void* address[MOST];
    unsigned access[MOST];
};

static struct objects queue_pairs;
static struct objects registrations;
static struct ibv_ah_attr latest_way;

static unsigned* access_of(struct objects* all, const void* object) {
    for (int i = 0; i < MOST; i++)
        if (all->address[i] == object)
            return &all->access[i];
    int place = 0;
    while (place < MOST - 1 && all->address[place] != NULL)
        place++;
    all->address[place] = object;
    all->access[place] = 0;
    return &all->access[place];
}

static void forget(struct objects* all, const void* object) {
    all->address[access_of(all, object) - all->access] = NULL;
}

struct ibv_mr* ibv_reg_mr_iova2(struct ibv_pd* pd, void* addr, size_t length, uint64_t iova,
                                unsigned access) {
    struct ibv_mr* made = REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
    if (made != NULL)
        *access_of(&registrations, made) = access;
    return made;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* pd, void* addr, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr* mr) {
    forget(&registrations, mr);
    return REAL(ibv_dereg_mr)(mr);
}

int ibv_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int attr_mask) {
    const char* lie = getenv("LIE");
    if (lie != NULL && strcmp(lie, "grants") == 0)
        attr->qp_access_flags = REMOTE;
    *access_of(&queue_pairs, qp) |= (attr_mask & IBV_QP_ACCESS_FLAGS) ? attr->qp_access_flags : 0;
    return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

int ibv_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int attr_mask,
                 struct ibv_qp_init_attr* init_attr) {
    const char* lie = getenv("LIE");
    return lie != NULL && strcmp(lie, "refuses") == 0
               ? EOPNOTSUPP
               : REAL(ibv_query_qp)(qp, attr, attr_mask, init_attr);
}

int ibv_destroy_qp(struct ibv_qp* qp) {
    forget(&queue_pairs, qp);
    return REAL(ibv_destroy_qp)(qp);
}

struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr) {
    latest_way = *attr;
    return REAL(ibv_create_ah)(pd, attr);
}

/* The kernel names the thread that made an object, which may be our progress thread. */
static bool is_ours(const char* line) {
    const char* field = strstr(line, " pid ");
    return field != NULL &&
           tgkill(getpid(), (pid_t)strtol(field + strlen(" pid "), NULL, 10), 0) == 0;
}

static void report(const char* kind, const struct objects* all) {
    int seen = 0;
    int remote = 0;
    int in_kernel = 0;
    char text[512];
    for (int i = 0; i < MOST; i++) {
        seen += all->address[i] != NULL;
        remote += all->address[i] != NULL && (all->access[i] & REMOTE) != 0;
    }
    (void)snprintf(text, sizeof text, "rdma resource show %s", kind);
    FILE* listing = popen(text, "r"); /* NOLINT(cert-env33-c) */
    while (listing != NULL && fgets(text, sizeof text, listing) != NULL)
        in_kernel += is_ours(text);
    if (listing != NULL)
        pclose(listing);
    printf("%s seen=%d kernel=%d remote=%d\n", kind, seen, in_kernel, remote);
}

void report_verbs(void);
void report_verbs(void) {
    report("qp", &queue_pairs);
    report("mr", &registrations);
    printf("way gid=%d sl=%d class=%d\n", latest_way.grh.sgid_index, latest_way.sl,
           latest_way.grh.traffic_class);
    (void)fflush(stdout);
}
