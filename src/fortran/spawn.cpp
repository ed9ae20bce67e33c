// Turns the arrays of strings of the spawning calls into C's lists of pointers.
#include <list>

#include "fortran/adapters.hpp"

namespace weft::fortran {
namespace {

// Owns the strings and the lists.
class ArgvStorage {
 public:
  char* store(std::string text) { return strings_.emplace_back(std::move(text)).data(); }

  // Collects every `step`-th string from index `first`, up to the first blank string.
  char** create_argv(Strings strings, size_t first, size_t step) {
    std::vector<char*>& list = lists_.emplace_back();
    for (size_t i = first; !strings[i].empty(); i += step) list.push_back(store(strings[i]));
    list.push_back(nullptr);
    return list.data();
  }

 private:
  std::list<std::string> strings_;
  std::list<std::vector<char*>> lists_;
};

// The arguments are significant only at the root: other ranks may pass an unterminated array.
bool is_root(int root, MPI_Comm comm) {
  int rank = MPI_UNDEFINED;
  return comm != MPI_COMM_NULL && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

bool is_null(Strings argv) { return is_one_of(argv.characters, null_arguments); }

}  // namespace

int spawn(SpawnCall* call, const char* command, Strings argv, int maxprocs, MPI_Info info, int root,
          MPI_Comm comm, MPI_Comm* intercomm, int* errcodes) {
  ArgvStorage storage;
  char** arguments = is_null(argv) || !is_root(root, comm) ? MPI_ARGV_NULL : storage.create_argv(argv, 0, 1);
  return call(command, arguments, maxprocs, info, root, comm, intercomm, errcodes);
}

int spawn_multiple(SpawnMultipleCall* call, int count, Strings commands, Strings argvs, const int* maxprocs,
                   const int* infos, int root, MPI_Comm comm, MPI_Comm* intercomm, int* errcodes) {
  ArgvStorage storage;
  std::vector<char*> names;
  std::vector<char**> arguments;
  std::vector<MPI_Info> c_infos;
  for (int i = 0, command_count = is_root(root, comm) ? count : 0; i < command_count; ++i) {
    c_infos.push_back(to_handle<MPI_Info>(infos[i]));
    names.push_back(storage.store(commands[i]));
    if (!is_null(argvs)) arguments.push_back(storage.create_argv(argvs, i, count));
  }
  return call(count, names.data(), arguments.empty() ? MPI_ARGVS_NULL : arguments.data(), maxprocs,
              c_infos.data(), root, comm, intercomm, errcodes);
}

}  // namespace weft::fortran
