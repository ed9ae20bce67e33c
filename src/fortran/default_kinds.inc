! Without interfaces, INTEGER arguments of another size would go
! undetected. mpifort selects weft/promoted/mpif.h, which has them.
! Kind 0 is an error, and the next error then prints the name.
      INTEGER WEFT_I4
      PARAMETER (WEFT_I4=4-4*MIN(1,ABS(KIND(0)-4)))
      INTEGER(WEFT_I4), PARAMETER :: MPIF_H_NEEDS_4_BYTE_INTEGER=0
      INTEGER, PARAMETER :: WEFT_I=MPIF_H_NEEDS_4_BYTE_INTEGER
! These are 1 if the size of the kind is not the library's.
      INTEGER WEFT_REAL, WEFT_DOUBLE
      PARAMETER (WEFT_REAL=MIN(1,ABS(KIND(0E0)-4)))
      PARAMETER (WEFT_DOUBLE=MIN(1,ABS(KIND(0D0)-8)))
