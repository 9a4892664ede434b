// MPI's twelve ways to send, and its three to receive.
#pragma once

#include "buffer.h"
#include "collective.h"

namespace model {

enum class Mode { standard, synchronous, ready, buffered };

// A blocking call gives MPI_REQUEST_NULL, and a persistent request is not started.
MPI_Request issue_send(Random& own, Mode mode, Form form, const Buffer& buffer, int to, int tag,
                       const Communicator& comm);
MPI_Request issue_receive(Random& own, Form form, const Buffer& buffer, int from, int tag,
                          const Communicator& comm, MPI_Status* status = MPI_STATUS_IGNORE);

// An empty message between members, to put two ranks' calls in order. It has a tag of its own.
void signal_to(const Communicator& comm, int member);
void await_signal(const Communicator& comm, int member);

// The process's buffer for buffered sends, with room for just these messages.
class AttachedBuffer {
  public:
    AttachedBuffer(Random& own, const std::vector<const Buffer*>& messages,
                   const Communicator& comm);
    AttachedBuffer(const AttachedBuffer&) = delete;
    AttachedBuffer& operator=(const AttachedBuffer&) = delete;
    ~AttachedBuffer();

  private:
    std::unique_ptr<Buffer> space_;
};

} // namespace model
