#pragma once

#include "tool/findings.h"
#include "tool/host_jobs.h"

namespace mpisecure {

// For --thorough: checked traffic among all the hosts, its speed, and each slow pair.
void check_traffic(Findings& findings, const HostJobs& jobs, std::span<const std::string> hosts,
                   int seconds);

} // namespace mpisecure
