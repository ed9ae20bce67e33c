subroutine communicators()
  HANDLE(MPI_Group) :: whole, backwards
  HANDLE(MPI_Comm) :: half, intercomm, merged
  integer :: translated(1), number
  logical :: flag

  call MPI_Comm_group(world, whole, e)
  call MPI_Group_range_incl(whole, 1, reshape([ranks - 1, 0, -1], [3, 1]), backwards, e)
  call MPI_Group_translate_ranks(backwards, 1, [0], whole, translated, e)
  call MPI_Group_compare(whole, backwards, number, e)
  CHECK(translated(1) == ranks - 1 .and. number == MPI_SIMILAR)
  call MPI_Group_free(whole, e)
  call MPI_Group_free(backwards, e)

  call MPI_Comm_split(world, mod(rank, 2), 0, half, e)
  call MPI_Intercomm_create(half, 0, world, 1 - mod(rank, 2), 5, intercomm, e)
  call MPI_Comm_test_inter(intercomm, flag, e)
  call MPI_Intercomm_merge(intercomm, mod(rank, 2) == 0, merged, e)
  call MPI_Comm_rank(merged, number, e)
  CHECK(flag .and. (number == 0 .eqv. rank == 1))
  call MPI_Comm_free(merged, e)
  call MPI_Comm_free(intercomm, e)
  call MPI_Comm_free(half, e)
  CHECK(half == MPI_COMM_NULL)
#if BINDING == 90 && OPEN_MPI != 4
  CHECK(MPI_Comm(world) == MPI_Comm(world) .and. MPI_Comm(world) /= MPI_Comm(half))
  CHECK(.not. (MPI_Op(MPI_SUM) == MPI_Op(MPI_MAX) .or. MPI_Op(MPI_SUM) /= MPI_Op(MPI_SUM)))
#endif
end subroutine

subroutine topologies()
  HANDLE(MPI_Comm) :: grid, line, ring
  integer :: dims(2), coords(2), from(1), to(1), weights(2), degrees(2)
  logical :: periods(2), weighted

  dims = [0, 1]
  call MPI_Dims_create(ranks, 2, dims, e)
  call MPI_Cart_create(world, 2, dims, [.true., .false.], .false., grid, e)
  call MPI_Cart_get(grid, 2, dims, periods, coords, e)
  CHECK(all(dims == [ranks, 1]) .and. periods(1) .and. .not. periods(2) .and. all(coords == [rank, 0]))
  call MPI_Cart_sub(grid, [.true., .false.], line, e)
  call MPI_Neighbor_allgather(rank, 1, MPI_INTEGER, coords, 1, MPI_INTEGER, line, e)
  CHECK(all(coords == [left, right]))
  call MPI_Comm_free(line, e)
  call MPI_Comm_free(grid, e)

  call MPI_Dist_graph_create_adjacent(world, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, &
    MPI_INFO_NULL, .false., ring, e)
  call MPI_Dist_graph_neighbors_count(ring, degrees(1), degrees(2), weighted, e)
  call MPI_Dist_graph_neighbors(ring, 1, from, MPI_UNWEIGHTED, 1, to, MPI_UNWEIGHTED, e)
  CHECK(.not. weighted .and. from(1) == left .and. to(1) == right)
  call MPI_Comm_free(ring, e)

  if (rank == 0) then
    call MPI_Dist_graph_create(world, 1, [0], [1], [1], [9], MPI_INFO_NULL, .false., ring, e)
  else
    call MPI_Dist_graph_create(world, 0, from, from, to, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., ring, e)
  end if
  weights = 0
  call MPI_Dist_graph_neighbors_count(ring, degrees(1), degrees(2), weighted, e)
  call MPI_Dist_graph_neighbors(ring, degrees(1), from, weights(1:1), degrees(2), to, weights(2:2), e)
  CHECK(weighted .and. all(weights == 9 * degrees) .and. sum(degrees) == merge(1, 0, rank < 2))
  call MPI_Comm_free(ring, e)
end subroutine
