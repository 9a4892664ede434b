#pragma once

#include "api/core.h"
#include "api/host.h"
#include "api/idler.h"
#include "api/ports.h"

namespace mpisecure {

// The engine of this process, joined to the glue.
class Runtime final : Pinned, Host {
  public:
    Runtime(const Settings& settings, const Placement& placement);

    Engine& engine() { return engine_; }
    Ports& ports() { return ports_; }
    void progress() { idler_.after_poll(engine_.progress()); }
    void stop();

  private:
    std::vector<Byte> fetch_card(std::uint32_t rank) override;
    void connected(ProcessId peer, const Link& link) override;
    std::size_t pack(void* layout, std::size_t offset, Bytes output) override;
    std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) override;
    void release(void* layout) override;
    void sent(void* cookie, bool cancelled) override;
    void active_sent(void* cookie) override;
    void received(void* cookie, const Status& status) override;
    void* active_arrived(std::uint16_t handler, Bytes header, std::size_t size,
                         Data& destination) override;
    void active_received(void* cookie, const Status& status) override;

    bool verbose_;
    std::unique_ptr<Provider> provider_;
    Engine engine_;
    Ports ports_{engine_};
    Idler idler_;
};

} // namespace mpisecure
