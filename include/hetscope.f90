! Marks, ranges, counters and pauses for hetscope, as in hetscope.h. MIT licence.
!
! Compile it with the program. There is nothing to link, but for -ldl before glibc 2.34.
module hetscope
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: hetscope_mark, hetscope_begin, hetscope_end, hetscope_counter, hetscope_pause, hetscope_resume

  ! The value may be an integer or a real, of 4 or 8 bytes.
  interface hetscope_counter
    module procedure count_double, count_float, count_int, count_long
  end interface

  interface
    type(c_funptr) function dlsym(handle, name) bind(c, name='dlsym')
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

  abstract interface
    subroutine annotation(code, name, amount) bind(c)
      import
      integer(c_int), value :: code
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: amount
    end subroutine
  end interface

  ! Threads that look it up at once all store the same.
  type(c_funptr), volatile :: found = c_null_funptr
  logical, volatile :: is_known = .false.

contains

  recursive subroutine tell(code, name, amount)
    integer, intent(in) :: code
    character(*), intent(in) :: name
    real(c_double), intent(in) :: amount
    procedure(annotation), pointer :: annotate

    if (.not. is_known) then
      found = dlsym(c_null_ptr, 'hetscope_annotate' // c_null_char)
      is_known = .true.
    end if
    if (.not. c_associated(found)) return
    call c_f_procpointer(found, annotate)
    call annotate(int(code, c_int), trim(name) // c_null_char, amount)
  end subroutine

  subroutine hetscope_mark(name)
    character(*), intent(in) :: name
    call tell(0, name, 0.0_c_double)
  end subroutine

  subroutine hetscope_begin(name)
    character(*), intent(in) :: name
    call tell(1, name, 0.0_c_double)
  end subroutine

  subroutine hetscope_end()
    call tell(2, '', 0.0_c_double)
  end subroutine

  subroutine hetscope_pause()
    call tell(4, '', 0.0_c_double)
  end subroutine

  subroutine hetscope_resume()
    call tell(5, '', 0.0_c_double)
  end subroutine

  subroutine count_double(name, amount)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: amount
    call tell(3, name, real(amount, c_double))
  end subroutine

  subroutine count_float(name, amount)
    character(*), intent(in) :: name
    real(c_float), intent(in) :: amount
    call tell(3, name, real(amount, c_double))
  end subroutine

  subroutine count_int(name, amount)
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in) :: amount
    call tell(3, name, real(amount, c_double))
  end subroutine

  subroutine count_long(name, amount)
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: amount
    call tell(3, name, real(amount, c_double))
  end subroutine
end module hetscope
