! Burns CPU time in a procedure of a module.
module heat
contains
  subroutine relax()
    real :: now
    integer, volatile :: spent
    integer :: turn
    now = 0
    do while (now < 0.2)
      do turn = 1, 1000000
        spent = turn
      end do
      call cpu_time(now)
    end do
  end subroutine
end module

program solver
  use heat
  call relax()
end program
