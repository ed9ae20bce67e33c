// Forwards what ranks write, a line at a time.
// A partial line is buffered briefly and then forwarded, since it may be a prompt. Other ranks' lines wait
// until it is complete; after a timeout, the launcher terminates it with a newline. A slow reader blocks the
// ranks that write to it, but never the launcher.
#pragma once

#include <list>
#include <map>
#include <string>

#include "base/unique_fd.hpp"
#include "tools/mpiexec/options.hpp"
#include "tools/mpiexec/poller.hpp"

namespace weft::mpiexec {

class Output {
 public:
  // The descriptors that a rank writes to. `errors` is empty if both streams have the same sink.
  struct WriteFds {
    UniqueFd output;
    UniqueFd errors;
  };

  explicit Output(const Options& options);

  // `rank` is substituted for %r.
  WriteFds connect(std::string_view rank);

  // Prints a launcher message on standard error.
  void print_message(std::string_view message);

  // Writes the output that is ready, and registers with `poller` for the rest.
  void watch(Poller& poller);

  // Reads all pending output, so that a launcher message is ordered after it.
  void drain_streams();

  // Drains and closes the pipes.
  void close_streams();

  bool has_open_streams() const;
  bool is_flushed() const;
  bool has_write_error() const { return has_write_error_; }

 private:
  struct Stream;

  struct Sink {
    int descriptor = -1;
    std::string name;
    UniqueFd file = {};
    bool may_block = false;
    bool broken = false;
    bool shared = false;  // so ranks that start later may write to it too
    int streams = 0;
    std::string backlog = {};
    const Stream* partial_line_owner = nullptr;  // the stream whose last line is incomplete
  };

  struct Stream {
    UniqueFd source;
    Sink* sink;
    std::string label;
    std::string buffer = {};
    Nanoseconds buffered_since = 0;
    Nanoseconds last_read_at = 0;
    int burst_length = 0;  // the number of consecutive short reads in quick succession
  };

  Sink& add_sink(const std::string& name, int descriptor);
  Sink& get_sink(std::string_view pattern, std::string_view rank, Sink& fallback);
  UniqueFd open_stream(Sink& sink, std::string_view rank);
  std::size_t read_from(Stream& stream);
  static Nanoseconds forward_lines(Stream& stream);
  void write_to(Sink& sink);
  void remove_closed_streams();

  const Options& options_;
  std::map<std::string, Sink> sinks_;  // by file name
  Sink* output_;
  Sink* errors_;
  std::list<Stream> streams_;
  bool has_write_error_ = false;
};

}  // namespace weft::mpiexec
