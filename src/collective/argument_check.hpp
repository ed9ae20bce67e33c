// For WEFT_CHECK: compares the ranks' arguments of one collective call.
#pragma once

#include "collective/block_list.hpp"
#include "collective/collective_comm.hpp"
#include "datatype/signature.hpp"
#include "reduce/reduction.hpp"

namespace weft {

// The properties of one rank's arguments that must be equal on all ranks. It is sent as bytes.
class ArgumentCheck {
 public:
  explicit ArgumentCheck(std::string_view call_name);

  // These take a schedule's arguments in order.
  void add(int root) { root_ = root; }
  void add(const Buffer& data);
  void add(const BlockList& blocks);
  void add(const Reduction& reduction);
  void add(const auto&) {}

  // Compares this with the previous rank's, and ends the job if they differ: a mismatched collective cannot
  // be undone. Only a blocking call waits for the comparison.
  void compare(const CollectiveComm& comm, bool is_blocking) const;

 private:
  class Comparison;

  bool matches(const ArgumentCheck& other) const;
  std::string to_string() const;

  char call_name_[40] = {};
  int root_ = -1;
  int operation_ = -1;
  bool has_varying_sizes_;
  Count size_ = 0;
  Signature signature_;
};

}  // namespace weft
