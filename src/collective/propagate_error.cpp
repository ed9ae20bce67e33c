#include "collective/propagate_error.hpp"

#include "collective/algorithms.hpp"

namespace weft {

Schedule CollectiveError::propagate(Collective& c) {
  Count failed_rank = error_ ? c.get_rank() : c.size();
  co_await allreduce_value(c, failed_rank, Operator::min);
  c.require_valid_data();
  if (failed_rank == c.size()) co_return;

  struct ErrorReport {
    ErrorClass error_class;
    char message[511];
  } report{};
  if (failed_rank == c.get_rank()) {
    report.error_class = error_->get_error_class();
    std::string_view(error_->what()).copy(report.message, sizeof report.message - 1);
  }
  co_await broadcast(c, Buffer::of(report), static_cast<int>(failed_rank));
  c.require_valid_data();
  if (failed_rank != c.get_rank())
    error_.emplace(report.error_class, format_text("on rank {}: {}", failed_rank, report.message));
}

void CollectiveError::propagate_and_throw(CollectiveComm& comm) {
  Collective::run_blocking(comm, [&](Collective& c) { return propagate(c); });
  rethrow();
}

}  // namespace weft
