#include "requests.h"

#include "trail.h"

namespace model {
namespace {

// Completes some of the requests that are still active, and returns which.
std::vector<int> complete_some(int way, std::vector<MPI_Request>& requests, MPI_Status* statuses) {
    const int size = length_of(requests);
    std::vector<int> indices(size);
    int done = 1;
    if (way == 0)
        CALL(MPI_Waitany, size, requests.data(), indices.data(), statuses);
    else if (way == 1)
        CALL(MPI_Testany, size, requests.data(), indices.data(), &done, statuses);
    else if (way == 2)
        CALL(MPI_Waitsome, size, requests.data(), &done, indices.data(), statuses);
    else
        CALL(MPI_Testsome, size, requests.data(), &done, indices.data(), statuses);
    if (done == MPI_UNDEFINED || (done > 0 && indices[0] == MPI_UNDEFINED))
        fail(latest_call() + " found no active request, though one is left");
    indices.resize(done);
    return indices;
}

void complete_piecemeal(Random& own, std::vector<MPI_Request>& requests,
                        std::vector<MPI_Status>& statuses) {
    const int way = own.below(4);
    std::vector<int> seen(requests.size());
    for (int left = length_of(requests); left > 0;) {
        std::vector<MPI_Status> some(requests.size(), blank_status(own));
        const MPI_Status* next = some.data();
        for (const int index : complete_some(way, requests, some.data())) {
            require_equal(++seen.at(index), 1, "the number of times that a request completed");
            statuses[index] = *next++;
            left--;
        }
    }
}

MPI_Status complete_one(int way, Random& own, MPI_Request& request) {
    MPI_Status status = blank_status(own);
    if (way == 0) {
        CALL(MPI_Wait, &request, &status);
    } else if (way == 1) {
        for (int done = 0; done == 0;)
            CALL(MPI_Test, &request, &done, &status);
    } else {
        status = await_status(own, request);
        QUIET(MPI_Wait, &request, MPI_STATUS_IGNORE);
    }
    return status;
}

} // namespace

MPI_Status blank_status(Random& own) {
    MPI_Status status;
    std::memset(&status, own.pick({0x54, 0x55}), sizeof status);
    return status;
}

MPI_Status await_status(Random& own, MPI_Request request) {
    MPI_Status status = blank_status(own);
    for (int done = 0; done == 0;)
        CALL(MPI_Request_get_status, request, &done, &status);
    return status;
}

std::vector<MPI_Status> complete(Random& own, std::vector<MPI_Request>& requests) {
    // How long a loop polls must not change what is drawn after it.
    Random random = own.split();
    const int size = length_of(requests), way = random.below(8);
    std::vector<MPI_Status> statuses(size, blank_status(random));
    if (size == 0)
        return statuses;
    if (way < 3) {
        for (const int index : random.permutation(size))
            statuses[index] = complete_one(way, random, requests[index]);
    } else if (way == 3) {
        CALL(MPI_Waitall, size, requests.data(), statuses.data());
    } else if (way == 4) {
        for (int done = 0; done == 0;)
            CALL(MPI_Testall, size, requests.data(), &done, statuses.data());
    } else {
        complete_piecemeal(random, requests, statuses);
    }
    return statuses;
}

MPI_Status complete(Random& own, MPI_Request& request) {
    std::vector<MPI_Request> one = {request};
    const MPI_Status status = complete(own, one)[0];
    request = one[0];
    return status;
}

void start_all(Random& own, const std::vector<MPI_Request>& requests) {
    std::vector<MPI_Request> shuffled = own.permutation(length_of(requests));
    for (MPI_Request& request : shuffled)
        request = requests[request];
    if (own.one_in(2) && !shuffled.empty())
        CALL(MPI_Startall, length_of(shuffled), shuffled.data());
    else
        for (MPI_Request& request : shuffled)
            CALL(MPI_Start, &request);
}

bool was_cancelled(const MPI_Status& status) {
    int cancelled = 0;
    require_success(MPI_Test_cancelled(&status, &cancelled));
    return cancelled != 0;
}

void check_status(const MPI_Status& status, const Envelope& expected, const Element& element,
                  const Type* type, const std::string& call) {
    require_equal(status.MPI_SOURCE, expected.source, "the status's source", call);
    require_equal(status.MPI_TAG, expected.tag, "the status's tag", call);
    require_equal(was_cancelled(status), false, "the status's cancelled flag", call);
    const long length = expected.length;
    int count = 0;
    QUIET(MPI_Get_count, &status, MPI_BYTE, &count);
    require_equal(count, length * element.size, "the status's count of bytes", call);
    if (type == nullptr || type->handle == MPI_DATATYPE_NULL || type->elements == 0)
        return;
    QUIET(MPI_Get_count, &status, *type, &count);
    require_equal(count, length % type->elements == 0 ? length / type->elements : MPI_UNDEFINED,
                  "MPI_Get_count", call);
    QUIET(MPI_Get_elements, &status, *type, &count);
    require_equal(count, length * length_of(element.fields), "MPI_Get_elements", call);
}

} // namespace model
