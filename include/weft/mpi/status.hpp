// The status of a message: its source, tag and size.
#pragma once

#include <optional>
#include <weft/mpi/sendable.hpp>

namespace weft::mpi {

inline constexpr int any_source = MPI_ANY_SOURCE;
inline constexpr int any_tag = MPI_ANY_TAG;
inline constexpr int no_rank = MPI_PROC_NULL;

class Status {
 public:
  Status() {
    native_.MPI_SOURCE = any_source;
    native_.MPI_TAG = any_tag;
  }
  explicit Status(const MPI_Status& native) : native_(native) {}

  int source() const { return native_.MPI_SOURCE; }
  int tag() const { return native_.MPI_TAG; }

  // The number of elements in the message, if that is a whole number.
  std::optional<Count> count(const Datatype& type) const {
    detail::NativeCount found = 0;
    detail::call(WEFT_MPI_LARGE(MPI_Get_count), &native_, type.native(), &found);
    return found != MPI_UNDEFINED ? std::optional<Count>(found) : std::nullopt;
  }
  template <Sendable T>
  std::optional<Count> count() const {
    return count(datatype_of<T>());
  }

  bool cancelled() const {
    int flag = 0;
    detail::call(MPI_Test_cancelled, &native_, &flag);
    return flag != 0;
  }

  MPI_Status* native() { return &native_; }

 private:
  MPI_Status native_{};
};

}  // namespace weft::mpi
