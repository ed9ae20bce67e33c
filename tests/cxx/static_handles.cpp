// For lifetime.sh: handles that outlive MPI, and errors under the default handler.
#include <cstdio>
#include <cstring>
#include <weft/mpi/reductions.hpp>

namespace mpi = weft::mpi;

namespace {

struct StaticHandles {
  mpi::Communicator comm;
  mpi::Datatype type;
  mpi::Future<int> unmatched;
};
std::optional<StaticHandles> static_handles;

// This runs after the caches have been emptied, because its attribute is the older.
int use_caches(MPI_Comm, int, void*, void*) {
  std::printf("late maximum %d\n", mpi::max(mpi::self(), std::pair(4, 'x')).first);
  return MPI_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, use_caches, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);

  const mpi::Communicator comm = mpi::world().dup();
  static_handles = {comm, mpi::datatype_of<std::pair<int, char>>().contiguous(2), comm.irecv<int>()};
  mpi::max(comm, std::pair(1, 'x'));
  for (const mpi::Communicator& used : {mpi::world(), comm}) {
    try {
      used.send(77, 0, key);
    } catch (const mpi::Error& error) {
      std::printf("caught %s\n", error.what());
    }
  }
  std::fflush(stdout);
  if (argc > 1 && std::strcmp(argv[1], "err-in-c") == 0) MPI_Send(&key, 1, MPI_INT, 88, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
