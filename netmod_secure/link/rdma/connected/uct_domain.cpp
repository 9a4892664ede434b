#include "link/rdma/connected/uct_domain.h"

#include "base/limits.h"
#include "config.h"

namespace mpisecure::rdma {

bool override_setting(void* config, std::initializer_list<const char*> families, const char* name,
                      const std::string& value) {
    const UctLibrary& uct = UctLibrary::get();
    return std::ranges::any_of(families, [&](const char* family) {
        const ucs_status_t status =
            uct.uct_config_modify(config, concat(family, name).c_str(), value.c_str());
        if (status != UCS_ERR_NO_ELEM)
            uct.check(status, concat("set ", name, " to ", value));
        return status == UCS_OK;
    });
}

void configure_connections(void* config, std::string_view transport, const UcxSettings& settings) {
    const bool is_mlx5 = transport == "rc_mlx5";
    const char* const own = is_mlx5 ? "RC_MLX5_" : "RC_VERBS_";
    auto set = [&](const char* name, const std::string& value) {
        if (!override_setting(config, {own, "RC_", ""}, name, value))
            fail("UCX's ", transport, " has no setting ", name);
    };
    if (!settings.find("SEG_SIZE", {own, "RC_", "IB_"})) {
        set("SEG_SIZE", concat(16 * kKiB + 3 * kRecordOverhead)); // a link's usual record fits
        if (!settings.find("RX_QUEUE_LEN", {own, "RC_", "IB_"}))
            set("RX_QUEUE_LEN", "2047"); // half of UCX's own number, for the same memory
    }
    // UCT's handler of flow control bits may assert that this is on, whoever has set them.
    set("FC_ENABLE", "y");
    // Otherwise a flood keeps it from seeing what it has sent, and that a connection has failed.
    set("TX_POLL_ALWAYS", "y");
    // Otherwise a flush is an RDMA write.
    if (!is_mlx5)
        return set("FLUSH_MODE", "fc");
    // Matching in the adapter acts on what nothing has authenticated, and it reads remote memory.
    set("TM_ENABLE", "n");
    // The adapter's own memory is registered in a way that the filter does not see.
    set("DM_COUNT", "0");
    // In a cyclic queue, one unfinished message holds up all peers.
    set("SRQ_TOPO", "list");
    // Segments must arrive in order. Older releases know no other way.
    override_setting(config, {own, "RC_", ""}, "DDP_ENABLE", "n");
}

std::vector<UctDomain::Name> UctDomain::all(bool of_adapters) {
    const UctLibrary& uct = UctLibrary::get();
    uct_component_h* list = nullptr;
    unsigned count = 0;
    uct.check(uct.uct_query_components(&list, &count), "list its components");
    const UcxOwned<uct_component_h*> components(list, uct.uct_release_component_list);
    std::vector<Name> names;
    for (uct_component_h component : std::span(list, count)) {
        uct_component_attr_t about{};
        about.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
        uct.check(uct.uct_component_query(component, &about), "name a component");
        Name name{component, about.name, {}};
        about.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
        // That of NVIDIA's DPUs opens the adapters too, and carries no messages.
        if (name.is_adapter() != of_adapters || name.component_name == "gga" ||
            uct.uct_component_query(component, &about) != UCS_OK)
            continue;
        std::vector<uct_md_resource_desc_t> domains(about.md_resource_count);
        about.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        about.md_resources = domains.data();
        if (!domains.empty())
            uct.check(uct.uct_component_query(component, &about), "list its devices");
        for (const uct_md_resource_desc_t& domain : domains)
            names.emplace_back(name).name = domain.md_name;
    }
    return names;
}

UctDomain::UctDomain(const Name& name) {
    uct_md_config_t* read = nullptr;
    uct_.check(uct_.uct_md_config_read(name.component, nullptr, nullptr, &read),
               "read its settings");
    const UcxOwned<void*> config(read, uct_.uct_config_release);
    auto open = [&] {
        uct_md_h domain = nullptr;
        uct_.check(uct_.uct_md_open(name.component, name.name.c_str(), read, &domain),
                   "open " + name.name);
        domain_.reset(domain);
    };
    if (!name.is_adapter()) {
        open();
        return;
    }
    // DEVX goes round libibverbs, and so round the filter.
    if (!override_setting(read, {"IB_", ""}, "MLX5_DEVX", "n"))
        fail("UCX cannot be told to keep to libibverbs");
    // Otherwise an older release may register all of the program's memory, and hooks mmap.
    override_setting(read, {"IB_", ""}, "REG_METHODS", "direct");
    // Without them, a closed queue pair is never destroyed.
    override_setting(read, {"IB_", ""}, "ASYNC_EVENTS", "y");
#ifdef HAVE_IBVERBS
    filter_ = filter_access(open);
#else
    fail("this build has no rdma-core");
#endif
}

std::vector<UctDomain::Resource> UctDomain::resources() const {
    uct_tl_resource_desc_t* list = nullptr;
    unsigned count = 0;
    uct_.check(uct_.uct_md_query_tl_resources(get(), &list, &count), "list its transports");
    const UcxOwned<uct_tl_resource_desc_t*> owner(list, uct_.uct_release_tl_resource_list);
    std::vector<Resource> resources;
    for (const uct_tl_resource_desc_t& each : std::span(list, count))
        resources.push_back({each.tl_name, each.dev_name, each.dev_type});
    return resources;
}

} // namespace mpisecure::rdma
