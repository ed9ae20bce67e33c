! A type and its extension, for polymorphic buffers.
  type :: point
    integer :: x
  end type
  type, extends(point) :: point3
    integer :: y, z
  end type
