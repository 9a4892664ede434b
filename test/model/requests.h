// Completing requests in each way that MPI has, and checking statuses.
#pragma once

#include "datatype.h"

namespace model {

// Filled so that a field which MPI does not set will show.
MPI_Status blank_status(Random& own);

// Completes all the requests, which must be active. Persistent ones keep their handles.
std::vector<MPI_Status> complete(Random& own, std::vector<MPI_Request>& requests);
MPI_Status complete(Random& own, MPI_Request& request);
// Polls with MPI_Request_get_status, which leaves the request active.
MPI_Status await_status(Random& own, MPI_Request request);

// Starts persistent requests, in any order.
void start_all(Random& own, const std::vector<MPI_Request>& requests);

bool was_cancelled(const MPI_Status& status);

struct Envelope {
    int source;
    int tag;
    int length; // in elements
};

// With a type, also checks how many of it, and how many basic elements, the status counts.
void check_status(const MPI_Status& status, const Envelope& expected, const Element& element,
                  const Type* type, const std::string& call);

} // namespace model
