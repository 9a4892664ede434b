! Built once for each Fortran binding. It also writes and reads a file through MPI-IO.
program total
#ifdef BINDING
  use BINDING
#endif
  implicit none
#ifndef BINDING
  include 'mpif.h'
#endif
#ifdef TYPED
  type(MPI_File) :: file
#else
  integer :: file
#endif
  integer :: ranks, stored, error

  call MPI_Init(error)
  ranks = 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_File_open(MPI_COMM_WORLD, 'sum.bin', MPI_MODE_CREATE + MPI_MODE_RDWR, &
                     MPI_INFO_NULL, file, error)
  call MPI_File_write_all(file, ranks, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  stored = 0
  call MPI_File_read_at_all(file, 0_MPI_OFFSET_KIND, stored, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
  print '(a, i0)', 'sum ', stored
  call MPI_Finalize(error)
end program
