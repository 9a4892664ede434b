#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace mpisecure {

struct ClusterOptions {
    std::vector<std::string> hosts;
    std::string host_file;
    int timeout = 60; // seconds, for each job
    std::vector<std::string> launch_options;
};

// Starts small jobs on the hosts, and gives each failure's remedy. True if none failed.
bool check_cluster(std::ostream& out, const ClusterOptions& options, bool as_json);

} // namespace mpisecure
