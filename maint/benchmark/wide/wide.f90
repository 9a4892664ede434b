! The wide run's tests in Fortran. The arguments, the method and the output are those of main.c.
program wide
    use mpi_f08
    implicit none
    double precision, allocatable, asynchronous :: outgoing(:), incoming(:)
    double precision :: seconds
    character(64) :: test, text
    integer :: rank, other, bytes, n, argument

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    other = 1 - rank
    allocate (outgoing(2**21), source=0d0)
    call MPI_Sendrecv_replace(outgoing, 2**21, MPI_DOUBLE_PRECISION, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    deallocate (outgoing)
    call get_command_argument(1, text)
    read (text, *) seconds
    do argument = 2, command_argument_count(), 2
        call get_command_argument(argument, test)
        call get_command_argument(argument + 1, text)
        read (text, *) bytes
        n = bytes / 8
        allocate (outgoing(2 * n), incoming(2 * n), source=1d0)
        call time_test()
        deallocate (outgoing, incoming)
    end do
    call MPI_Finalize()

contains

    subroutine time_test()
        double precision, allocatable :: times(:)
        double precision :: took
        integer :: steps, i

        took = time_batch(2)
        steps = 1
        do
            took = time_batch(steps)
            call MPI_Bcast(took, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
            if (took > 300d-6) exit
            steps = 2 * steps
        end do
        times = [(time_batch(steps), i=1, max(5, int(seconds / took)))]
        do i = 1, size(times) / 2
            times(minloc(times)) = huge(took)
        end do
        if (rank /= 0) return
        print '(3a, i0, a, es12.5, a)', '{"test": "', trim(test), '", "bytes": ', bytes, &
            ', "p50_us": ', minval(times) / steps * 1d6, '}'
        flush (6)
    end subroutine

    double precision function time_batch(steps)
        integer, intent(in) :: steps
        integer :: which, i

        which = findloc([character(64) :: 'f08-send', 'f08-section', 'f08-exchange', 'f08-allreduce'], test, 1)
        time_batch = -MPI_Wtime()
        do i = 1, steps
            call step(which)
        end do
        call MPI_Barrier(MPI_COMM_WORLD)
        time_batch = time_batch + MPI_Wtime()
    end function

    subroutine step(which)
        integer, intent(in) :: which
        type(MPI_Request) :: requests(2)

        select case (which)
        case (1, 2) ! every element, or every second one
            if (rank == 0) call MPI_Send(outgoing(::which), n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD)
            call MPI_Recv(incoming(::which), n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            if (rank == 1) call MPI_Send(outgoing(::which), n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD)
        case (3)
            call MPI_Irecv(incoming, n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(1))
            call MPI_Isend(outgoing, n, MPI_DOUBLE_PRECISION, other, 0, MPI_COMM_WORLD, requests(2))
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        case (4)
            call MPI_Allreduce(outgoing, incoming, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
        case default
            error stop 'there is no such test'
        end select
    end subroutine
end program
