#include "protocol/block_cipher.h"

namespace mpisecure {

template <class Job, class Work>
void BlockCipher::run_each(std::span<const Job> batch, Work work) {
    if (batch.size() == 1)
        return work(batch.front(), provider_);
    struct BlockTask final : CipherThreadPool::Task {
        BlockTask(const Job& its_job, Work its_work) : job(its_job), work(its_work) {}
        void run(Provider& provider) override { work(job, provider); }
        const Job& job;
        Work work;
    };
    std::deque<BlockTask> tasks;
    for (const Job& job : batch)
        tasks.emplace_back(job, work);
    for (BlockTask& task : tasks)
        thread_pool_.start(task);
    thread_pool_.wait_for_all(); // before a failure can end their lives
    for (BlockTask& task : tasks)
        thread_pool_.wait(task);
}

void BlockCipher::seal(std::span<const BlockToSeal> batch, Secret& chain) {
    for (const BlockToSeal& job : batch) {
        job.block->take_key(chain);
        counters_.bytes_sealed += job.plaintext.size();
        ++counters_.records_sealed;
    }
    run_each(batch, [](const BlockToSeal& job, Provider& provider) {
        job.block->seal(provider, job.label, job.plaintext);
    });
}

void BlockCipher::open(std::span<const BlockToOpen> batch, std::uint32_t own_rank) {
    run_each(batch, [own_rank](const BlockToOpen& job, Provider& provider) {
        if (!job.block->open(provider, job.label, job.plaintext))
            fail("authentication failed for a collective's block that came from rank ", job.sender,
                 " to rank ", own_rank,
                 ". The network, or something on it, has damaged or forged traffic, on that hop "
                 "or an earlier one");
    });
    for (const BlockToOpen& job : batch) {
        counters_.bytes_opened += job.plaintext.size();
        ++counters_.records_opened;
    }
}

} // namespace mpisecure
