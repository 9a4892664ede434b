#pragma once

#include "tool/host_jobs.h"

namespace mpisecure {

struct ClusterOptions {
    std::vector<std::string> hosts;
    HostJobs jobs;
    std::string program; // to check on every host, if any
    bool thorough = false;
    int seconds = 180; // of traffic, if thorough
};

// Starts small jobs on the hosts, and gives each failure's remedy. True if none failed.
bool check_cluster(std::ostream& out, const ClusterOptions& options, bool as_json);

} // namespace mpisecure
