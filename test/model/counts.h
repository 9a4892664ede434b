// An array of counts or displacements, for a call's int form and its large-count form alike.
#pragma once

#include <mpi.h>
#include <type_traits>
#include <vector>

namespace model {

static_assert(std::is_same_v<MPI_Count, MPI_Aint>);

class Counts {
  public:
    Counts() = default;
    Counts(const std::vector<int>& values) : narrow_(values), wide_(values.begin(), values.end()) {}

    operator const int*() const { return narrow_.data(); }
    operator const MPI_Count*() const { return wide_.data(); }
    const std::vector<int>& shown() const { return narrow_; }

  private:
    std::vector<int> narrow_;
    std::vector<MPI_Count> wide_;
};

} // namespace model
