/* The measuring half of `mpisecure bench`. It is plain MPI, so it builds with any MPI. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { BURST = 16 }; /* messages */

/* Ranks 2k and 2k + 1 are a pair, and all pairs work at once. */
struct request {
    const char* name;
    int rank;
    int size; /* in bytes, or for matching in messages */
    double seconds;
};

/* Each is called on every rank, and prints on rank 0. False if the name is not one of its own. */
bool measure_pairs(const struct request* request);
bool measure_overlap(const struct request* request);
bool measure_interference(const struct request* request);
bool measure_matching(const struct request* request);
bool measure_collectives(const struct request* request);
bool measure_one_sided(const struct request* request);

_Noreturn void stop(const char* reason);
/* The memory is zeroed. */
void* allocate(size_t size);
void fill(unsigned char* data, size_t size, int seed);
void check(const unsigned char* data, size_t size, int seed);

void sort(double* values, int count);
double quantile(const double* sorted, int count, double fraction);
/* Rank 0's count of rounds that take `each` and fill `seconds`. */
int rounds_in(double seconds, double each, int least);
/* Sleeps, and so makes no MPI call. */
void stay_away(double seconds);

/* A result is one line of JSON. */
void begin_result(const struct request* request, const char* unit, int samples);
void add_figure(const char* name, double value);
/* Of sorted times in seconds, each multiplied by `scale`. */
void add_distribution(const double* times, int count, double scale);
void end_result(void);
