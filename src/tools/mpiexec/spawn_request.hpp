// PMI-1's spawn request. Each program is a block from "mcmd=spawn" to "endcmd" with a field on each line, so
// values may hold spaces.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/mpiexec/options.hpp"

namespace weft::mpiexec {

class SpawnRequest {
 public:
  // Returns true if the line completes the request.
  bool add_line(std::string_view line);

  bool is_in_block() const { return is_in_block_; }

  // Whether the values, and the error in the reply, are percent-encoded.
  bool is_escaped() const { return is_escaped_; }

  // Returns the programs with the options that their info keys stand for. Throws if a key cannot be honored.
  Options get_options() const;

  // Returns the initial contents of the new job's key-value space.
  std::map<std::string, std::string> get_values() const;

 private:
  using Block = std::map<std::string, std::string>;

  std::vector<Block> blocks_;
  std::size_t size_ = 0;
  bool is_in_block_ = false;
  bool is_escaped_ = false;
};

}  // namespace weft::mpiexec
