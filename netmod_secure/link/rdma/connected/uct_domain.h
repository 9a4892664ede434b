#pragma once

#include "link/rdma/connected/access_filter.h"
#include "link/rdma/connected/uct_library.h"
#include "link/rdma/ucx_settings.h"

namespace mpisecure::rdma {

// One of UCT's memory domains: an adapter, or a family of transports such as TCP.
class UctDomain : NonCopyable {
  public:
    struct Name {
        [[nodiscard]] bool is_adapter() const { return component_name == "ib"; }

        uct_component_h component;
        std::string component_name;
        std::string name; // such as "mlx5_0"
    };

    struct Resource {
        std::string transport; // such as "rc_mlx5"
        std::string device;    // such as "mlx5_0:1"
        uct_device_type_t type;
    };

    // Those of the adapters, or else the others. These all fail with the cause.
    static std::vector<Name> all(bool of_adapters);
    explicit UctDomain(const Name& name);
    [[nodiscard]] std::vector<Resource> resources() const;

    [[nodiscard]] uct_md_h get() const { return domain_.get(); }
    // Null unless it is an adapter's.
    [[nodiscard]] const AccessFilter* filter() const { return filter_.get(); }

  private:
    const UctLibrary& uct_ = UctLibrary::get();
    std::unique_ptr<AccessFilter> filter_;
    UcxOwned<uct_md_h> domain_{nullptr, uct_.uct_md_close};
};

// Overrides the user's value. Releases differ in which family's prefix a name has here, such as
// "RC_", so `families` lists those that it may have. False if this release has no such setting.
bool override_setting(void* config, std::initializer_list<const char*> families, const char* name,
                      const std::string& value);

// Turns off what a transport for connections must not do. Fails if UCX does not take a setting.
void configure_connections(void* config, std::string_view transport, const UcxSettings& settings);

} // namespace mpisecure::rdma
