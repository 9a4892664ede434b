#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace mpisecure {

struct BenchOptions {
    std::vector<std::string> tests = {"latency", "bandwidth", "two-way", "rate"};
    std::vector<std::string> sizes = {"0", "8", "256", "4K", "64K", "1M", "4M", "64M"};
    std::vector<int> depths = {100, 30000};
    std::string skew = "none";
    int skew_us = 100000;
    int pairs = 1;
    double seconds = 0.3;
    bool json = false;
    bool csv = false;
    std::string mpiexec; // ours, if empty
    std::string program;
    std::vector<std::string> launch_options;
};

void run_bench(std::ostream& out, const BenchOptions& options);

} // namespace mpisecure
