! Array arguments of mpi_f08, on three ranks. Takes the name of one case.
program arrays
  use mpi_f08
  implicit none
  integer, asynchronous :: grid(6, 4), flat(24)
  integer :: rank, i
  character(32) :: name

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  grid = reshape([(i, i = 1, 24)], shape(grid))
  call get_command_argument(1, name)
  select case (name)
  case ('sections')
    call check_section(grid(1:6:2, :))
    call check_section(grid(2:4, 1:4:2))
    call check_section(grid(6:1:-2, 4:1:-1))
  case ('collectives')
    call collectives()
  case ('refusal')
    call refusal()
  case ('type-arrays')
    call type_arrays()
  case default
    error stop 'no such case'
  end select
  call MPI_Finalize()
  print '(a)', 'passed'

contains

  ! Every count, in a blocking and a nonblocking call, and as items smaller than an element.
  subroutine check_section(section)
    integer, asynchronous :: section(:, :)
    integer :: expected(size(section)), count
    type(MPI_Request) :: request
    expected = reshape(section, shape(expected))
    do count = 0, size(section)
      flat = 0
      call MPI_Sendrecv(section, count, MPI_INTEGER, 0, 0, flat, 24, MPI_INTEGER, 0, 0, &
                        MPI_COMM_SELF, MPI_STATUS_IGNORE)
      if (any(flat(:count) /= expected(:count)) .or. flat(count + 1) /= 0) error stop 'blocking'
      flat = 0
      call MPI_Isend(section, 4 * count, MPI_BYTE, 0, 0, MPI_COMM_SELF, request)
      call MPI_Recv(flat, 4 * 24, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      if (any(flat(:count) /= expected(:count)) .or. flat(count + 1) /= 0) error stop 'nonblocking'
    end do
  end subroutine

  subroutine collectives()
    type(MPI_Request) :: request
    call MPI_Allreduce(grid(2, :), flat, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(flat(:4) /= 3 * grid(2, :))) error stop 'sum of a row'
    call MPI_Allreduce(MPI_IN_PLACE, grid(1, :), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(grid(1, :) /= [3, 21, 39, 57]) .or. grid(2, 1) /= 2) error stop 'sum into a row'
    call MPI_Allgather(rank, 1, MPI_INTEGER, grid(3, 1:3), 1, MPI_INTEGER, MPI_COMM_WORLD)
    if (any(grid(3, :) /= [0, 1, 2, 21]) .or. grid(4, 1) /= 4) error stop 'gather into a row'
    call MPI_Iallgather(grid(5, :), 4, MPI_INTEGER, flat, 4, MPI_INTEGER, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (any(flat(9:12) /= grid(5, :))) error stop 'gather of rows'
  end subroutine

  ! The second refusal is fatal, to show its message.
  subroutine refusal()
    type(MPI_Request) :: request
    integer :: error, class
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Iallreduce(grid(2, :), flat, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request, error)
    call MPI_Error_class(error, class)
    if (class /= MPI_ERR_BUFFER) error stop 'not refused'
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL)
    call MPI_Iallreduce(grid(2, :), flat, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
  end subroutine

  subroutine type_arrays()
    type(MPI_Comm) :: side, across, ring
    type(MPI_Datatype) :: types(2)
    integer(MPI_ADDRESS_KIND), parameter :: offsets(2) = [0, 4]
    integer, parameter :: ones(2) = 1
    types = MPI_INTEGER
    call MPI_Comm_split(MPI_COMM_WORLD, min(rank, 1), 0, side)
    call MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - min(rank, 1), 0, across)
    call MPI_Alltoallw([rank, rank], ones, [0, 4], types, flat, ones, [0, 4], types, across)
    if (rank == 0 .and. any(flat(:2) /= [1, 2])) error stop 'between unequal sides'
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [3], [.true.], .false., ring)
    call MPI_Neighbor_alltoallw([rank, rank], ones, offsets, types, flat, ones, offsets, types, ring)
    if (any(flat(:2) /= mod(rank + [2, 1], 3))) error stop 'on a grid'
    call MPI_Graph_create(MPI_COMM_WORLD, 3, [2, 4, 6], [1, 2, 2, 0, 0, 1], .false., ring)
    call MPI_Neighbor_alltoallw([rank, rank], ones, offsets, types, flat, ones, offsets, types, ring)
    if (any(flat(:2) /= mod(rank + [1, 2], 3))) error stop 'on a graph'
  end subroutine
end program
