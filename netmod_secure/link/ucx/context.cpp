#include "link/ucx/context.h"

#include "base/error.h"

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace mpisecure {
namespace {

template <class Handle>
std::istringstream report_of(void (*print)(Handle, FILE*), Handle handle) {
    char* text = nullptr;
    std::size_t size = 0;
    FILE* stream = open_memstream(&text, &size);
    if (stream == nullptr)
        throw std::bad_alloc();
    print(handle, stream);
    (void)std::fclose(stream);
    std::istringstream report(std::string(text, size));
    std::free(text);
    return report;
}

} // namespace

void check_ucx(ucs_status_t status, const char* action) {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status),
             " (check UCX_TLS and UCX_NET_DEVICES)");
}

UcxOwned<ucp_context_h> open_context(const UcxSettings& settings, std::size_t job_size) {
    const FloatingPointHold hold;
    ucp_config_t* read = nullptr;
    check_ucx(ucp_config_read(nullptr, nullptr, &read), "read its settings");
    const UcxOwned<ucp_config_t*> config(read, ucp_config_release);
    for (const auto& [name, value] : settings)
        if (!value.empty())
            check_ucx(ucp_config_modify(read, name.c_str(), value.c_str()),
                      concat("set ", name, " to ", value).c_str());
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM; // no remote access to memory
    params.estimated_num_eps = job_size;
    ucp_context_h context = nullptr;
    check_ucx(ucp_init(&params, read, &context), "start");
    return {context, ucp_cleanup};
}

// A line reads "#  resource 1  :  md 1  dev 1  flags a- ud_verbs/mlx5_0:1".
std::vector<UcxResource> resources_of(ucp_context_h context) {
    std::vector<UcxResource> resources;
    auto report = report_of(ucp_context_print_info, context);
    for (std::string line; std::getline(report, line);) {
        if (line.find(" resource ") == std::string::npos)
            continue;
        const std::string name = line.substr(line.rfind(' ') + 1);
        resources.push_back({name.substr(0, name.find('/')), name.substr(name.find('/') + 1),
                             line.find(" flags a") != std::string::npos});
    }
    return resources;
}

// A line reads "#  lane[0]:  2:tcp/eth0.0 md[1]  -> md[1]/tcp/sysdev[255] am am_bw#0".
std::string transport_of(ucp_ep_h endpoint) {
    auto report = report_of(ucp_ep_print_info, endpoint);
    for (std::string line; std::getline(report, line);) {
        const std::size_t lane = line.find("lane[");
        if (lane == std::string::npos || (line + ' ').find(" am ") == std::string::npos)
            continue;
        const std::size_t start = line.find(':', line.find(':', lane) + 1) + 1;
        const std::string name = line.substr(start, line.find(' ', start) - start);
        return name.substr(0, name.rfind('.'));
    }
    return "unknown";
}

} // namespace mpisecure
