#include "simulated_job.h"

#include <set>

namespace mpisecure {
namespace {

constexpr int kMostRounds = 200000;

Transfer& transfer_at(void* address) {
    return *static_cast<Transfer*>(address);
}

// The part of a piece that is whole elements.
Bytes next_elements(Transfer& transfer, std::size_t offset, std::size_t size) {
    EXPECT_EQ(offset, transfer.moved);
    const Bytes all = transfer.borrowed.empty() ? Bytes(transfer.bytes) : transfer.borrowed;
    EXPECT_LE(offset + size, all.size());
    size -= size % transfer.element;
    transfer.moved += size;
    transfer.largest_piece = std::max(transfer.largest_piece, size);
    return all.subspan(offset, size);
}

class WatchedProvider final : public Provider {
  public:
    // Under this name no keystream is made ahead, which would pass it by.
    WatchedProvider() : Provider(Cipher::aes256gcm) {}
    [[nodiscard]] std::string_view name() const override { return "watched"; }
    [[nodiscard]] std::string version() const override { return "1"; }

  private:
    void encrypt(const AeadInput& input, Byte* output, Bytes tag) override {
        on_seal(input);
        real_->seal(input, output, tag);
    }
    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* output) override {
        return real_->open(input, tag, output);
    }

    std::unique_ptr<Provider> real_ = make_sodium_provider();
};

std::unique_ptr<Provider> provider_for(Cipher cipher) {
    return on_seal ? std::make_unique<WatchedProvider>() : make_sodium_provider(cipher);
}

} // namespace

std::function<void(const AeadInput&)> on_seal;

void add_elements(const Byte* operand, Bytes elements, std::size_t element) {
    unsigned sum = 0;
    for (std::size_t at = 0; at < elements.size(); ++at) {
        sum = (at % element != 0 ? sum >> 8 : 0) + elements[at] + operand[at];
        elements[at] = static_cast<Byte>(sum);
    }
}

Data Transfer::data() {
    layouts_held += element != 0 ? 1 : 0;
    return {element != 0 ? nullptr : bytes.data(), bytes.size(), element != 0 ? this : nullptr};
}

Completion Transfer::completion() {
    return {[](void* context, const Status* outcome) {
                Transfer& transfer = transfer_at(context);
                EXPECT_FALSE(std::exchange(transfer.done, true));
                transfer.status = *outcome;
            },
            this, MPISECURE_AFTER_POLL};
}

Process::Process(Job& job, const Settings& settings, Credentials credentials,
                 const Placement& placement)
    : job_(job), provider_(provider_for(settings.cipher)),
      transport(make_simulated_transport(settings.scope)),
      engine(settings, *provider_,
             identity.emplace(std::move(credentials), placement, provider_->cipher(),
                              transport->address()),
             *transport, placement.ranks_on_host, *this) {}

Transfer& Process::make(Buffer bytes, std::size_t element) {
    Transfer& transfer = transfers_.emplace_back();
    transfer.bytes = std::move(bytes);
    transfer.element = element;
    return transfer;
}

Transfer& Process::send(Peer& to, std::int32_t tag, Buffer bytes, std::size_t element,
                        bool synchronous) {
    Transfer& transfer = make(std::move(bytes), element);
    const Envelope envelope = {1, static_cast<std::int32_t>(engine.card().id().rank), tag, 2};
    const Data data = transfer.data();
    transfer.done =
        !synchronous && engine.try_send(to, envelope, data, gather) != MPISECURE_NOT_SENT;
    if (!transfer.done)
        transfer.send = engine.start_send(to, envelope, data, synchronous, transfer.completion());
    return transfer;
}

Transfer& Process::receive(std::int32_t source, std::int32_t tag, std::size_t size,
                           std::size_t element) {
    Transfer& transfer = make(Buffer(size, 0xEE), element);
    transfer.receive =
        engine.start_receive({1, source, tag}, transfer.data(), transfer.completion());
    return transfer;
}

bool Process::poll() {
    if (polled_by == Caller::program)
        return engine.progress();
    if (!polled_by)
        return false;
    engine.set_caller(*polled_by);
    const bool happened = engine.progress_while_away();
    engine.set_caller(Caller::program);
    return happened;
}

std::vector<Byte> Process::fetch_card(std::uint32_t rank) {
    ++job_.cards_fetched;
    return job_.issue_card ? job_.issue_card(rank) : job_.cards.at(rank);
}

std::unique_ptr<Provider> Process::make_provider() {
    ++helpers_made;
    return provider_for(provider_->cipher());
}

std::size_t Process::pack(void* layout, std::size_t offset, Bytes output) {
    const Bytes piece = next_elements(transfer_at(layout), offset, output.size());
    copy_bytes(piece, output.data());
    return piece.size();
}

std::size_t Process::unpack(void* layout, std::size_t offset, ConstBytes input) {
    const Bytes piece = next_elements(transfer_at(layout), offset, input.size());
    copy_bytes(input.first(piece.size()), piece.data());
    return piece.size();
}

void Process::release(void* layout) {
    --transfer_at(layout).layouts_held;
}

std::span<const rma::Run> Process::next_runs(void* layout) {
    Transfer& transfer = transfer_at(layout);
    EXPECT_GT(transfer.layouts_held, 0);
    const std::size_t first = transfer.runs_given;
    transfer.runs_given = std::min(first + 1 + first % 5, transfer.runs.size());
    return std::span(transfer.runs).subspan(first, transfer.runs_given - first);
}

std::size_t Process::element_size(const rma::Effect& effect) {
    return effect.operation <= kAddition && effect.type <= kMaxElementSize ? effect.type : 0;
}

void Process::combine(const rma::Effect& effect, const Byte* operand, Bytes elements) {
    const std::size_t element = effect.element;
    const std::size_t alignment = std::min(element & -element, alignof(std::max_align_t));
    EXPECT_EQ((rma::number_of(operand) | rma::number_of(elements.data())) % alignment, 0U);
    EXPECT_EQ(elements.size() % element, 0U);
    add_elements(operand, elements, element);
}

void Process::size_claim_arrived(const SizeClaim& claim) {
    job_.claims.push_back(claim);
    size_check.on_claim(claim);
}

Job::Job(std::uint32_t size, const Settings& settings, const std::string& name, Byte job_secret,
         Byte user_key) {
    for (std::uint32_t rank = 0; rank < size; ++rank) {
        const Process& process = processes.emplace_back(
            *this, settings, credentials_of(job_secret, user_key), Placement{name, rank, size});
        cards.push_back(copy_of(process.engine.card().encoded()));
    }
}

bool Job::poll() {
    bool happened = false;
    for (Process& process : processes)
        happened = process.poll() || happened;
    return happened;
}

void Job::settle() {
    mpisecure::settle({this});
}

void settle(std::initializer_list<Job*> jobs) {
    for (int round = 0, quiet = 0; quiet < 3; ++round, ++quiet) {
        ASSERT_LT(round, kMostRounds) << "the job never settles";
        for (Job* job : jobs)
            quiet = job->poll() ? 0 : quiet;
    }
}

bool Job::shut_down() {
    std::set<const Process*> through;
    for (int round = 0; round < kMostRounds && through.size() < processes.size(); ++round) {
        for (Process& process : processes) {
            if (through.contains(&process) || process.engine.try_shutdown() == MPISECURE_ENDED)
                through.insert(&process);
            else
                process.engine.progress();
        }
    }
    return through.size() == processes.size();
}

Settings default_settings() {
    return read_settings([](const SettingDefinition& /*any*/) { return nullptr; });
}

} // namespace mpisecure
