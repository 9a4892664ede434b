#include "keys/munge.h"

#include "base/io.h"
#include "base/loaded_library.h"
#include "base/text.h"
#include "config.h"
#include "crypto/guarded.h"
#include "crypto/primitives.h"
#include "crypto/traces.h"
#include "keys/slurm_conf.h"

#include <sys/stat.h>
#include <thread>
#include <vector>

#ifdef HAVE_MUNGE
#include <munge.h>

namespace mpisecure {
namespace {

// The secret, and a digest under it that names the job.
using MungePayload = std::array<Byte, kKeySize + sizeof(Digest)>;

Digest digest_of_job(const Secret& secret, std::string_view job) {
    return keyed_digest(secret, "mpich-secure 1 munge", {bytes_of(job)});
}

const LoadedLibrary& libmunge() {
    static const LoadedLibrary library("libmunge.so.2", MUNGE_FOLDER);
    return library;
}

struct OpenedCredential {
    munge_err_t result = EMUNGE_SNAFU;
    uid_t maker = 0;
    std::size_t size = 0;
    Guarded<MungePayload> payload = make_guarded<MungePayload>(); // if it has that size
};

// One request to the daemon, and its options.
class MungeRequest {
  public:
    explicit MungeRequest(const std::string& socket, std::chrono::seconds patience = {})
        : context_(MPISECURE_FIND(libmunge(), munge_ctx_create)(),
                   MPISECURE_FIND(libmunge(), munge_ctx_destroy)),
          patience_(patience) {
        if (!context_)
            fail("out of memory");
        if (!socket.empty())
            set(MUNGE_OPT_SOCKET, socket.c_str());
    }

    template <class Value>
    void set(munge_opt_t option, Value value) {
        check(MPISECURE_FIND(libmunge(), munge_ctx_set)(context_.get(), option, value));
    }

    template <class Value>
    [[nodiscard]] Value get(munge_opt_t option) const {
        Value value{};
        check(MPISECURE_FIND(libmunge(), munge_ctx_get)(context_.get(), option, &value));
        return value;
    }

    std::string encode(ConstBytes payload) {
        char* text = nullptr;
        check(ask([&] {
            return MPISECURE_FIND(libmunge(), munge_encode)(&text, context_.get(), payload.data(),
                                                            static_cast<int>(payload.size()));
        }));
        const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
        return text;
    }

    OpenedCredential decode(const std::string& credential) {
        OpenedCredential opened;
        void* payload = nullptr;
        int size = 0;
        opened.result = ask([&] {
            return MPISECURE_FIND(libmunge(), munge_decode)(
                credential.c_str(), context_.get(), &payload, &size, &opened.maker, nullptr);
        });
        if (payload != nullptr) {
            opened.size = static_cast<std::size_t>(size);
            if (opened.size == opened.payload->size())
                copy_bytes(bytes_at(payload, opened.size), opened.payload->data());
            wipe({static_cast<Byte*>(payload), opened.size});
            std::free(payload);
        }
        return opened;
    }

    void check(munge_err_t result) const {
        if (result != EMUNGE_SUCCESS)
            fail("MUNGE failed: ", explain(result));
    }

    [[nodiscard]] std::string explain(munge_err_t result) const {
        const char* detail = MPISECURE_FIND(libmunge(), munge_ctx_strerror)(context_.get());
        return detail != nullptr ? detail : MPISECURE_FIND(libmunge(), munge_strerror)(result);
    }

  private:
    template <class Call>
    [[nodiscard]] munge_err_t ask(Call call) const {
        const Deadline deadline = deadline_in(patience_);
        munge_err_t result = call();
        while (result == EMUNGE_SOCKET && std::chrono::steady_clock::now() < deadline) {
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
            result = call();
        }
        if (result == EMUNGE_SOCKET)
            check(result);
        return result;
    }

    std::unique_ptr<munge_ctx, void (*)(munge_ctx_t)> context_;
    std::chrono::seconds patience_;
};

// MUNGE calls every opening on a host but the first a replay, and each rank there must open
// it. Replays elsewhere are stopped by the job's name inside.
void check_opening(const MungeRequest& request, munge_err_t result, Munge::Expiry expiry) {
    const bool untimely = result == EMUNGE_CRED_EXPIRED || result == EMUNGE_CRED_REWOUND;
    if (result == EMUNGE_SUCCESS || result == EMUNGE_CRED_REPLAYED ||
        (untimely && expiry == Munge::Expiry::ignored))
        return;
    expect(!untimely, "it has expired, or the hosts' clocks differ");
    expect(result != EMUNGE_CRED_UNAUTHORIZED, "it is for another user");
    throw Malformed(
        concat("it was altered, or the hosts' MUNGE keys differ (", request.explain(result), ")"));
}

} // namespace

std::optional<Munge> Munge::find(std::string& why_not) try {
    const SlurmAuthentication slurm = read_slurm_authentication(slurm_conf_path());
    // Then nothing says that the hosts' daemons share a key.
    if (slurm.type != "auth/munge")
        fail("Slurm uses ", slurm.type);
    const std::string socket = MungeRequest(slurm.socket).get<char*>(MUNGE_OPT_SOCKET);
    if (struct stat about{}; stat(socket.c_str(), &about) != 0 || !S_ISSOCK(about.st_mode))
        fail("there is no socket ", socket);
    return Munge(socket);
} catch (const Error& error) {
    why_not = error.what();
    return std::nullopt;
}

std::uint32_t Munge::user() const {
    const std::string credential = MungeRequest(socket_, patience_).encode({});
    MungeRequest request(socket_, patience_);
    const OpenedCredential opened = request.decode(credential);
    // A request that was sent again may look like a replay, and a slow one may outlive it.
    if (opened.result != EMUNGE_CRED_REPLAYED && opened.result != EMUNGE_CRED_EXPIRED)
        request.check(opened.result);
    return opened.maker;
}

std::string Munge::seal(const Secret& secret, std::string_view job) const {
    MungeRequest request(socket_, patience_);
    request.set(MUNGE_OPT_UID_RESTRICTION, static_cast<uid_t>(user()));
    // Not the daemon's defaults, which may include no cipher.
    request.set<int>(MUNGE_OPT_CIPHER_TYPE, MUNGE_CIPHER_AES256);
    request.set<int>(MUNGE_OPT_MAC_TYPE, MUNGE_MAC_SHA256);
    request.set<int>(MUNGE_OPT_ZIP_TYPE, MUNGE_ZIP_NONE);
    request.set<int>(MUNGE_OPT_TTL, MUNGE_TTL_MAXIMUM);
    const auto payload = make_guarded<MungePayload>();
    Writer out(*payload);
    out.put(secret.view());
    out.put(digest_of_job(secret, job));
    const std::string credential = request.encode(*payload);
    wipe_traces(kDerivationStack);
    return hex_of(bytes_of(credential));
}

Secret Munge::open(std::string_view credential, std::string_view job, Expiry expiry) const {
    std::vector<Byte> text(credential.size() / 2);
    expect(!text.empty() && read_hex(credential, text), "it is garbled");
    const std::uint32_t own_user = user();
    MungeRequest request(socket_, patience_);
    const OpenedCredential opened = request.decode(std::string(text_of(text)));
    check_opening(request, opened.result, expiry);
    // Anyone can make a credential for us, around a secret that they know.
    if (opened.maker != own_user)
        throw Malformed(concat("user ", opened.maker, " made it, and this is user ", own_user));
    expect(request.get<uid_t>(MUNGE_OPT_UID_RESTRICTION) == own_user &&
               request.get<int>(MUNGE_OPT_CIPHER_TYPE) != MUNGE_CIPHER_NONE,
           "other users can read it");
    expect(opened.size == opened.payload->size(), "it holds no job secret");
    Reader in(*opened.payload);
    Secret secret;
    copy_bytes(in.take(kKeySize), secret.writable().data());
    wipe_traces(kDerivationStack);
    expect(equal_in_constant_time(in.take(sizeof(Digest)), digest_of_job(secret, job)),
           "it was made for another job or step");
    return secret;
}

} // namespace mpisecure

#else

namespace mpisecure {

constexpr const char* kBuiltWithoutMunge = "mpich-secure was built without it";

std::optional<Munge> Munge::find(std::string& why_not) {
    why_not = kBuiltWithoutMunge;
    return std::nullopt;
}

std::uint32_t Munge::user() const {
    fail("MUNGE failed: ", kBuiltWithoutMunge);
}

std::string Munge::seal(const Secret& /*secret*/, std::string_view /*job*/) const {
    fail("MUNGE failed: ", kBuiltWithoutMunge);
}

Secret Munge::open(std::string_view /*credential*/, std::string_view /*job*/,
                   Expiry /*expiry*/) const {
    fail("MUNGE failed: ", kBuiltWithoutMunge);
}

} // namespace mpisecure

#endif
