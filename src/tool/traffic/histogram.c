#include "traffic.h"

#include <inttypes.h>
#include <math.h>

static const double first_edge = 1.0 / 1024;

static double upper_edge(int bin) {
    return first_edge * exp2((double)bin / BINS_PER_DOUBLING);
}

void add_time(struct histogram* histogram, double time) {
    time = fmax(time, first_edge);
    histogram->counts[(int)fmin(ceil(log2(time / first_edge) * BINS_PER_DOUBLING), BINS - 1)]++;
    histogram->least = histogram->most == 0 ? time : fmin(histogram->least, time);
    histogram->most = fmax(histogram->most, time);
}

static uint64_t samples_in(const struct histogram* histogram) {
    uint64_t samples = 0;
    for (int bin = 0; bin < BINS; bin++)
        samples += histogram->counts[bin];
    return samples;
}

double quantile(const struct histogram* histogram, double fraction) {
    const double wanted = fraction * (double)samples_in(histogram);
    int bin = 0;
    for (uint64_t seen = histogram->counts[0]; (double)seen < wanted;)
        seen += histogram->counts[++bin];
    return fmin(upper_edge(bin), histogram->most);
}

void print_all_times(const struct histogram* own) {
    static struct histogram all;
    const double least = own->most == 0 ? INFINITY : own->least;
    MPI_Reduce(own->counts, all.counts, BINS, MPI_UINT64_T, MPI_SUM, 0, WORLD);
    MPI_Reduce(&least, &all.least, 1, MPI_DOUBLE, MPI_MIN, 0, WORLD);
    MPI_Reduce(&own->most, &all.most, 1, MPI_DOUBLE, MPI_MAX, 0, WORLD);
    if (rank != 0)
        return;
    printf("{\"samples\": %" PRIu64 ", \"min_us\": %.6g", samples_in(&all), all.least);
    static const double percents[] = {50, 90, 99, 99.9};
    for (size_t at = 0; at < sizeof percents / sizeof *percents; at++)
        printf(", \"p%g_us\": %.6g", percents[at], quantile(&all, percents[at] / 100));
    printf(", \"max_us\": %.6g, \"histogram_us\": [", all.most);
    const char* separator = "";
    for (int bin = 0; bin < BINS; bin++) {
        if (all.counts[bin] != 0) {
            printf("%s[%.6g, %" PRIu64 "]", separator, upper_edge(bin), all.counts[bin]);
            separator = ", ";
        }
    }
    printf("]}");
}
