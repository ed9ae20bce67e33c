/* For tests/tools/launching.py. Prints the position of the rank and the size of its host.
 *   launch_probe run COMMAND           also runs a shell command while it is initialized
 *   launch_probe spawn KEY VALUE ...   spawns two shells that run SPAWN_COMMAND, with these info keys */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void spawn_children(char* program, char** pairs) {
  MPI_Info info;
  MPI_Info_create(&info);
  for (; pairs[0] != NULL; pairs += 2) MPI_Info_set(info, pairs[0], pairs[1]);
  char* arguments[] = {"-c", getenv("SPAWN_COMMAND"), program, NULL};
  MPI_Comm children;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int code =
      MPI_Comm_spawn("sh", arguments, 2, info, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
  char message[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, message, &length);
  puts(code != MPI_SUCCESS ? message : children == MPI_COMM_NULL ? "no intercommunicator" : "spawned");
  if (code == MPI_SUCCESS && children != MPI_COMM_NULL) MPI_Comm_disconnect(&children);
  MPI_Info_free(&info);
}

static void print_position(void) {
  int rank;
  int size;
  int local_size;
  MPI_Comm host;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &local_size);
  MPI_Comm_free(&host);
  printf("%d of %d with %d\n", rank, size, local_size);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    MPI_Comm_disconnect(&parent);
  } else if (argc > 1 && strcmp(argv[1], "spawn") == 0) {
    spawn_children(argv[0], argv + 2);
  } else {
    print_position();
  }
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): the test gives the command
  if (argc > 2 && strcmp(argv[1], "run") == 0) puts(system(argv[2]) == 0 ? "succeeded" : "failed");
  return MPI_Finalize();
}
