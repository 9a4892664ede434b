#pragma once

#include "tool/host_jobs.h"

namespace mpisecure {

// Says which MPI library a program would load with this environment, here and on those hosts.
// True if it is ours everywhere, and has every function that the program needs.
bool check_program(std::ostream& out, const std::string& program, const HostJobs& jobs,
                   std::vector<std::string> hosts, bool as_json);

// The same report for each host, with the host's name.
Json examine_on_hosts(const HostJobs& jobs, std::span<const std::string> hosts,
                      const std::string& program);

} // namespace mpisecure
