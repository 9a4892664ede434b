#include "sending.h"

namespace model {
namespace {

constexpr int signal_tag = 32767;

} // namespace

MPI_Request issue_send(Random& own, Mode mode, Form form, const Buffer& buffer, int to, int tag,
                       const Communicator& comm) {
    MPI_Request request = MPI_REQUEST_NULL;
    const bool large = own.one_in(3);
#define MESSAGE buffer.base(), buffer.count(), buffer.type(), to, tag, comm
#define SEND(name, nonblocking_name)                                                               \
    (form == Form::blocking      ? SIZED(CALL, large, name, MESSAGE)                               \
     : form == Form::nonblocking ? SIZED(CALL, large, nonblocking_name, MESSAGE, &request)         \
                                 : SIZED(CALL, large, name##_init, MESSAGE, &request))
    if (mode == Mode::standard)
        SEND(MPI_Send, MPI_Isend);
    else if (mode == Mode::synchronous)
        SEND(MPI_Ssend, MPI_Issend);
    else if (mode == Mode::ready)
        SEND(MPI_Rsend, MPI_Irsend);
    else
        SEND(MPI_Bsend, MPI_Ibsend);
#undef SEND
#undef MESSAGE
    return request;
}

MPI_Request issue_receive(Random& own, Form form, const Buffer& buffer, int from, int tag,
                          const Communicator& comm, MPI_Status* status) {
    MPI_Request request = MPI_REQUEST_NULL;
    const bool large = own.one_in(3);
#define MESSAGE buffer.base(), buffer.count(), buffer.type(), from, tag, comm
    if (form == Form::blocking)
        SIZED(CALL, large, MPI_Recv, MESSAGE, status);
    else if (form == Form::nonblocking)
        SIZED(CALL, large, MPI_Irecv, MESSAGE, &request);
    else
        SIZED(CALL, large, MPI_Recv_init, MESSAGE, &request);
#undef MESSAGE
    return request;
}

void signal_to(const Communicator& comm, int member) {
    if (member != comm.self())
        CALL(MPI_Send, nullptr, 0, MPI_BYTE, comm.rank_of(member), signal_tag, comm);
}

void await_signal(const Communicator& comm, int member) {
    if (member != comm.self())
        CALL(MPI_Recv, nullptr, 0, MPI_BYTE, comm.rank_of(member), signal_tag, comm,
             MPI_STATUS_IGNORE);
}

AttachedBuffer::AttachedBuffer(Random& own, const std::vector<const Buffer*>& messages,
                               const Communicator& comm) {
    if (messages.empty())
        return;
    int size = 0;
    for (const Buffer* message : messages) {
        int packed = 0;
        QUIET(MPI_Pack_size, message->count(), message->type(), comm, &packed);
        size += packed + MPI_BSEND_OVERHEAD;
    }
    space_ = std::make_unique<Buffer>(
        own, std::vector<Block>{{element_type(own, element_of(MPI_BYTE)), size}});
    QUIET(MPI_Buffer_attach, space_->base(), size);
}

AttachedBuffer::~AttachedBuffer() {
    if (!space_)
        return;
    void* base = nullptr;
    int size = 0;
    CALL(MPI_Buffer_detach, &base, &size);
    require_equal(size, space_->count(), "the size");
    space_->accept();
    space_->check("the attached buffer", latest_call());
}

} // namespace model
