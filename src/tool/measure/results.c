/* Buffers, samples and the printing of results. */
#include "measure.h"

#include <time.h>

enum { MOST_ROUNDS = 2000000, BINS_PER_DOUBLING = 8, PERIOD = 251 };

void stop(const char* reason) {
    (void)fprintf(stderr, "measure: %s\n", reason);
    MPI_Abort(WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void* allocate(size_t size) {
    void* memory = calloc(size + 1, 1);
    if (memory == NULL)
        stop("out of memory");
    return memory;
}

static unsigned char pattern_at(size_t index, int seed) {
    return (unsigned char)(1 + (index + (size_t)seed) % PERIOD);
}

void fill(unsigned char* data, size_t size, int seed) {
    for (size_t i = 0; i < size; i++)
        data[i] = pattern_at(i, seed);
}

void check(const unsigned char* data, size_t size, int seed) {
    for (size_t i = 0; i < size; i++)
        if (data[i] != pattern_at(i, seed))
            stop("the data that arrived is not the data that was sent");
}

static int by_value(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

void sort(double* values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
}

double quantile(const double* sorted, int count, double fraction) {
    return sorted[(int)(fraction * (count - 1) + 0.5)];
}

int rounds_in(double seconds, double each, int least) {
    int rounds = seconds < each * MOST_ROUNDS ? (int)(seconds / each) : MOST_ROUNDS;
    rounds = rounds < least ? least : rounds;
    MPI_Bcast(&rounds, 1, MPI_INT, 0, WORLD);
    return rounds;
}

void stay_away(double seconds) {
    const struct timespec time = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000};
    if (seconds > 0)
        nanosleep(&time, NULL);
}

void begin_result(const struct request* request, const char* unit, int samples) {
    printf("{\"test\": \"%s\", \"%s\": %d, \"samples\": %d", request->name, unit, request->size,
           samples);
}

void add_figure(const char* name, double value) {
    printf(", \"%s\": %.6g", name, value);
}

/* Pairs of a bin's upper edge and its count. Empty bins are left out. */
static void add_histogram(const double* times, int count, double scale) {
    double doubled = 1.0 / 1024; /* microseconds */
    const char* separator = "";
    printf(", \"histogram_us\": [");
    for (int next = 0; next < count;) {
        for (int bin = 1; bin <= BINS_PER_DOUBLING; bin++) {
            const double edge = doubled * (1 + (double)bin / BINS_PER_DOUBLING);
            const int before = next;
            while (next < count && times[next] * scale * 1e6 <= edge)
                next++;
            if (next == before)
                continue;
            printf("%s[%.6g, %d]", separator, edge, next - before);
            separator = ", ";
        }
        doubled *= 2;
    }
    printf("]");
}

void add_distribution(const double* times, int count, double scale) {
    static const struct {
        const char* name;
        double fraction;
    } points[] = {{"min_us", 0},    {"p50_us", 0.5},     {"p90_us", 0.9},
                  {"p99_us", 0.99}, {"p99.9_us", 0.999}, {"max_us", 1}};
    for (size_t i = 0; i < sizeof points / sizeof *points; i++)
        add_figure(points[i].name, quantile(times, count, points[i].fraction) * scale * 1e6);
    add_histogram(times, count, scale);
}

void end_result(void) {
    printf("}\n");
    (void)fflush(stdout);
}
