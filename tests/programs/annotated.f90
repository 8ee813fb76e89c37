program annotated
  use hetscope
  implicit none
  integer :: step

  do step = 1, 3
    call hetscope_begin('step   ')
    call hetscope_counter('cells', 10 * step)
    call hetscope_mark('checkpoint')
    call hetscope_end()
  end do
  call hetscope_pause()
  call hetscope_mark('unseen')
  call hetscope_resume()
  print '(a)', 'done'
end program
