! Parallel loops with a barrier after each, and a reduction.
program stencil
  implicit none
  integer, parameter :: n = 400000
  integer(8) :: old(0:n + 1), new(n), total
  integer :: i, step
  old = [(mod(i * 7, 1001), i = 0, n + 1)]
  total = 0
  !$omp parallel private(step)
  do step = 1, 60
    !$omp do
    do i = 1, n
      new(i) = mod(old(i - 1) + 2 * old(i) + old(i + 1), 1009_8)
    end do
    !$omp do reduction(+:total)
    do i = 1, n
      old(i) = new(i)
      total = total + new(i)
    end do
  end do
  !$omp end parallel
  print *, total
end program
