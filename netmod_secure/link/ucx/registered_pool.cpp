#include "link/ucx/registered_pool.h"

#include <sys/mman.h>

namespace mpisecure {

RegisteredPool::~RegisteredPool() {
    for (const Buffer& chunk : chunks_) {
        ucp_mem_unmap(context_, chunk.registration);
        munmap(chunk.start, kChunkSize);
    }
}

void RegisteredPool::grow(std::size_t size_class) {
    void* pages =
        mmap(nullptr, kChunkSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        throw std::bad_alloc();
    ucp_mem_map_params_t params{};
    params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                        UCP_MEM_MAP_PARAM_FIELD_PROT | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    params.address = pages;
    params.length = kChunkSize;
    params.prot = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_LOCAL_WRITE;
    params.memory_type = UCS_MEMORY_TYPE_HOST;
    ucp_mem_h registration = nullptr;
    if (const ucs_status_t status = ucp_mem_map(context_, &params, &registration);
        status != UCS_OK) {
        munmap(pages, kChunkSize);
        fail("UCX could not register memory with the adapter: ", ucs_status_string(status),
             ". Ranks need ulimit -l unlimited");
    }
    const Buffer& chunk = chunks_.emplace_back(Buffer{static_cast<Byte*>(pages), registration});
    const std::size_t capacity = kCapacities.at(size_class);
    for (std::size_t offset = 0; offset + capacity <= kChunkSize; offset += capacity)
        spare_.at(size_class).push_back({chunk.start + offset, registration});
}

} // namespace mpisecure
