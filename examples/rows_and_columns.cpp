// Sums the rows of a matrix and finds the maxima of its columns, all at once. Each rank enters the reductions
// in an order of its own, which collectives on row and column communicators would not allow.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <vector>
#include <weft/mpi.hpp>

namespace mpi = weft::mpi;

namespace {

long get_entry(mpi::Count row, mpi::Count column) { return (row * 37 + column * column * 11) % 23; }

struct Margins {
  std::map<mpi::Count, long> row_sums;       // on the ranks that have a part of the row
  std::map<mpi::Count, long> column_maxima;  // on the last rank
};

Margins compute_margins(const mpi::Communicator& comm, mpi::Count rows, mpi::Count columns) {
  const int ranks = comm.size();
  mpi::DistributedArray matrix(comm, {rows, columns}, [ranks](const mpi::Index& at) {
    return static_cast<int>((at[0] + at[1] / 3) % ranks);
  });
  const auto row = [&](mpi::Count i) {
    return mpi::Reduction{.set = {i, mpi::any}, .tags = {0}, .to = matrix.owners({i, mpi::any})};
  };
  const auto column = [&](mpi::Count j) {
    return mpi::Reduction{.set = {mpi::any, j}, .tags = {1}, .to = {ranks - 1}};
  };

  std::vector<mpi::Index> elements = matrix.local_elements({mpi::any, mpi::any});
  std::minstd_rand random(comm.rank() + 1);
  std::shuffle(elements.begin(), elements.end(), random);
  const auto contribute_rows = [&] {
    for (const mpi::Index& at : elements)
      matrix.contribute(row(at[0]), at, get_entry(at[0], at[1]), std::plus{});
  };
  if (comm.rank() % 2 == 0) contribute_rows();
  for (const mpi::Index& at : elements)
    matrix.contribute(column(at[1]), at, get_entry(at[0], at[1]), mpi::Max{});
  if (comm.rank() % 2 == 1) contribute_rows();

  Margins found;
  std::vector<mpi::Future<long>> results;
  for (mpi::Count j = 0; j < columns && comm.rank() == ranks - 1; ++j)
    results.push_back(matrix.result<long>(column(j), mpi::Max{}).then([&, j](long maximum) {
      found.column_maxima[j] = maximum;
    }));
  for (mpi::Count i = 0; i < rows; ++i) {
    if (matrix.local_elements({i, mpi::any}).empty()) continue;
    results.push_back(
        matrix.result<long>(row(i), std::plus{}).then([&, i](long sum) { found.row_sums[i] = sum; }));
  }
  mpi::wait_all(results);
  return found;
}

}  // namespace

int main() {
  const mpi::Environment environment;
  const Margins found = compute_margins(mpi::world(), 4, 6);
  for (const auto& [column, maximum] : found.column_maxima)
    std::printf("column %d has the maximum %ld\n", static_cast<int>(column), maximum);
  return 0;
}
