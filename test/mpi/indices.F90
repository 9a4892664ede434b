! The indices of requests, and reductions on Fortran's types. Built once for each binding.
program indices
#ifdef BINDING
  use BINDING
#endif
  implicit none
#ifndef BINDING
  include 'mpif.h'
#endif
#ifdef TYPED
  type(MPI_Request) :: requests(3)
  type(MPI_Datatype) :: real_type
#else
  integer :: requests(3), real_type
#endif
  integer :: error, which, found(3), total, ranks
  logical :: done
  real(selected_real_kind(12)) :: precise

  call MPI_Init(error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  precise = 1.5
  call MPI_Type_create_f90_real(12, MPI_UNDEFINED, real_type, error)
  call MPI_Allreduce(MPI_IN_PLACE, precise, 1, real_type, MPI_SUM, MPI_COMM_WORLD, error)
  if (precise /= 1.5 * ranks) error stop 'sum of a selected kind'
  done = .true.
  call MPI_Allreduce(MPI_IN_PLACE, done, 1, MPI_LOGICAL, MPI_LXOR, MPI_COMM_WORLD, error)
  if (done .neqv. mod(ranks, 2) == 1) error stop 'exclusive or'

  requests = MPI_REQUEST_NULL
  call MPI_Waitany(3, requests, which, MPI_STATUS_IGNORE, error)
  if (which /= MPI_UNDEFINED) error stop 'MPI_Waitany of none'
  call MPI_Testany(3, requests, which, done, MPI_STATUS_IGNORE, error)
  if (which /= MPI_UNDEFINED) error stop 'MPI_Testany of none'
  call MPI_Waitsome(3, requests, total, found, MPI_STATUSES_IGNORE, error)
  if (total /= MPI_UNDEFINED) error stop 'MPI_Waitsome of none'

  call MPI_Ibarrier(MPI_COMM_SELF, requests(2), error)
  call MPI_Waitany(3, requests, which, MPI_STATUS_IGNORE, error)
  if (which /= 2) error stop 'MPI_Waitany'
  call MPI_Ibarrier(MPI_COMM_SELF, requests(1), error)
  done = .false.
  do while (.not. done)
    call MPI_Testany(3, requests, which, done, MPI_STATUS_IGNORE, error)
  end do
  if (which /= 1) error stop 'MPI_Testany'
  call MPI_Ibarrier(MPI_COMM_SELF, requests(3), error)
  call MPI_Waitsome(3, requests, total, found, MPI_STATUSES_IGNORE, error)
  if (total /= 1 .or. found(1) /= 3) error stop 'MPI_Waitsome'
  call MPI_Ibarrier(MPI_COMM_SELF, requests(3), error)
  total = 0
  do while (total == 0)
    call MPI_Testsome(3, requests, total, found, MPI_STATUSES_IGNORE, error)
  end do
  if (found(1) /= 3) error stop 'MPI_Testsome'

  call MPI_Finalize(error)
  print '(a)', 'passed'
end program
