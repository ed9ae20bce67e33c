#include "tools/mpiexec/output.hpp"

#include <fcntl.h>
#include <pty.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "tools/mpiexec/environment.hpp"

namespace weft::mpiexec {
namespace {

constexpr Nanoseconds prompt_delay = 50 * millisecond;
constexpr Nanoseconds partial_line_timeout = 2 * second;  // while another rank's line is incomplete
constexpr std::size_t max_buffered_size = 16 << 20;
constexpr std::size_t max_backlog_size = 256 << 10;
constexpr std::size_t chunk_size = 64 << 10;
constexpr std::size_t max_pipe_size = 1 << 20;
// Waking the launcher costs a line-buffered rank more than its write. So after a burst of short reads, lines
// are left to accumulate in the pipe.
constexpr int max_burst_length = 16;
constexpr std::size_t short_read_size = 1024;
constexpr Nanoseconds batching_delay = millisecond / 2;

struct stat get_file_status(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return status;
}

bool is_same_file(int first, int second) {
  const struct stat a = get_file_status(first), b = get_file_status(second);
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

UniqueFd create_file(const std::string& path) {
  make_parent_directories(path);
  return UniqueFd(check_system(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                               format_text("create {}", path)));
}

// A program that writes to a terminal flushes every line, as it would without a launcher.
bool open_pseudo_terminal(int terminal, int (&fds)[2]) {
  termios modes{};
  winsize size{};
  if (tcgetattr(terminal, &modes) != 0) return false;
  modes.c_oflag &= ~OPOST;
  ioctl(terminal, TIOCGWINSZ, &size);
  if (openpty(&fds[0], &fds[1], nullptr, &modes, &size) != 0) return false;
  for (const int end : fds) fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
}

bool is_writable(int descriptor) {
  pollfd writable{descriptor, POLLOUT, 0};
  return poll(&writable, 1, 0) > 0;
}

}  // namespace

Output::Output(const Options& options) : options_(options) {
  output_ = &add_sink("/dev/stdout", STDOUT_FILENO);
  errors_ = is_same_file(STDOUT_FILENO, STDERR_FILENO) ? output_ : &add_sink("/dev/stderr", STDERR_FILENO);
  output_->shared = errors_->shared = true;
}

Output::WriteFds Output::connect(std::string_view rank) {
  Sink& output = get_sink(options_.output_file, rank, *output_);
  Sink& errors = options_.merge_errors ? output : get_sink(options_.error_file, rank, *errors_);
  return {open_stream(output, rank), &errors != &output ? open_stream(errors, rank) : UniqueFd()};
}

Output::Sink& Output::add_sink(const std::string& name, int descriptor) {
  const bool may_block = !S_ISREG(get_file_status(descriptor).st_mode);
  return sinks_[name] = {.descriptor = descriptor, .name = name, .may_block = may_block};
}

Output::Sink& Output::get_sink(std::string_view pattern, std::string_view rank, Sink& fallback) {
  if (pattern.empty()) return fallback;
  const std::string path = expand_rank(pattern, rank);
  if (!sinks_.contains(path)) {
    UniqueFd file = create_file(path);
    Sink& sink = add_sink(path, file.get());
    sink.file = std::move(file);
  }
  Sink& sink = sinks_[path];
  sink.shared |= path == expand_rank(pattern, "");
  return sink;
}

UniqueFd Output::open_stream(Sink& sink, std::string_view rank) {
  int fds[2];
  if (!open_pseudo_terminal(sink.descriptor, fds)) check_system(pipe2(fds, O_CLOEXEC), "make a pipe");
  fcntl(fds[0], F_SETFL, O_NONBLOCK);
  streams_.push_back({UniqueFd(fds[0]), &sink, expand_rank(options_.label, rank)});
  ++sink.streams;
  return UniqueFd(fds[1]);
}

void Output::print_message(std::string_view message) {
  if (std::exchange(errors_->partial_line_owner, nullptr) != nullptr) errors_->backlog += '\n';
  errors_->backlog += format_text("mpiexec: {}\n", message);
}

void Output::watch(Poller& poller) {
  // Partial lines go first, since completing them unblocks the other streams.
  for (Stream& stream : streams_) {
    if (stream.sink->partial_line_owner == &stream) forward_lines(stream);
  }
  for (Stream& stream : streams_) poller.add_deadline(forward_lines(stream));
  for (auto& [name, sink] : sinks_) write_to(sink);
  remove_closed_streams();
  for (auto& [name, sink] : sinks_) {
    if (!sink.backlog.empty()) poller.on_writable(sink.descriptor, [] {});
  }
  for (Stream& stream : streams_) {
    if (stream.sink->broken) stream.source = {};  // the rank gets EPIPE, as without a launcher
    if (!stream.source || stream.sink->backlog.size() >= max_backlog_size) continue;
    if (stream.burst_length >= max_burst_length && get_time_ns() < stream.last_read_at + batching_delay) {
      poller.add_deadline(stream.last_read_at + batching_delay);
    } else {
      poller.on_readable(stream.source.get(), [this, &stream] { read_from(stream); });
    }
  }
}

void Output::remove_closed_streams() {
  streams_.remove_if([](const Stream& stream) {
    Sink& sink = *stream.sink;
    if (stream.source || !stream.buffer.empty()) return false;
    if (sink.partial_line_owner == &stream) {
      if (sink.shared) return false;  // the next writer terminates its line
      sink.partial_line_owner = nullptr;
    }
    --sink.streams;
    return true;
  });
  std::erase_if(sinks_, [](const auto& entry) {
    const Sink& sink = entry.second;
    return !sink.shared && sink.streams == 0 && sink.backlog.empty();
  });
}

void Output::drain_streams() {
  for (Stream& stream : streams_) {
    // The limit ends the loop if the rank is still writing. It is in bytes, since terminals return short
    // reads.
    for (std::size_t size = 0, total = 0; total < max_pipe_size && (size = read_from(stream)) > 0;
         total += size)
      forward_lines(stream);
    forward_lines(stream);
  }
}

void Output::close_streams() {
  drain_streams();
  for (Stream& stream : streams_) stream.source = {};
}

bool Output::has_open_streams() const {
  return std::any_of(streams_.begin(), streams_.end(),
                     [](const Stream& stream) { return bool(stream.source); });
}

bool Output::is_flushed() const {
  return std::all_of(streams_.begin(), streams_.end(), [](auto& stream) { return stream.buffer.empty(); }) &&
         std::all_of(sinks_.begin(), sinks_.end(), [](auto& entry) { return entry.second.backlog.empty(); });
}

std::size_t Output::read_from(Stream& stream) {
  if (!stream.source) return 0;
  char chunk[chunk_size];
  const ssize_t size = read(stream.source.get(), chunk, sizeof chunk);
  if (size <= 0) {
    if (size == 0 || errno != EAGAIN) stream.source = {};
    return 0;
  }
  const Nanoseconds now = get_time_ns();
  const bool continues_burst =
      std::cmp_less(size, short_read_size) && now - stream.last_read_at < batching_delay;
  stream.burst_length = continues_burst ? stream.burst_length + 1 : 0;
  stream.last_read_at = now;
  if (stream.buffer.empty()) stream.buffered_since = now;
  stream.buffer.append(chunk, size);
  return size;
}

// Moves the data that is ready to the sink's backlog. Returns the deadline for the remainder.
Nanoseconds Output::forward_lines(Stream& stream) {
  if (stream.buffer.empty()) return max_count;
  Sink& sink = *stream.sink;
  const Nanoseconds elapsed = get_time_ns() - stream.buffered_since;
  const bool full = stream.buffer.size() >= max_buffered_size;
  const Stream* other = sink.partial_line_owner != &stream ? sink.partial_line_owner : nullptr;
  if (other != nullptr && (other->source || !other->buffer.empty()) && elapsed < partial_line_timeout &&
      !full) {
    return stream.buffered_since + partial_line_timeout;
  }

  std::string_view ready = stream.buffer;
  const std::size_t complete_size = ready.rfind('\n') + 1;
  if (complete_size > 0 && stream.source) {
    ready = ready.substr(0, complete_size);
  } else if (stream.source && sink.partial_line_owner != &stream && elapsed < prompt_delay && !full) {
    return stream.buffered_since + prompt_delay;
  }

  if (other != nullptr) sink.backlog += '\n';
  for (std::string_view rest = ready; !rest.empty();) {
    const std::size_t end =
        stream.label.empty() ? rest.size() : std::min(rest.find('\n'), rest.size() - 1) + 1;
    if (sink.partial_line_owner != &stream) sink.backlog += stream.label;
    sink.backlog += rest.substr(0, end);
    sink.partial_line_owner = rest[end - 1] == '\n' ? nullptr : &stream;
    rest.remove_prefix(end);
  }
  stream.buffer.erase(0, ready.size());
  stream.buffered_since = get_time_ns();
  return stream.buffer.empty() ? max_count : stream.buffered_since + prompt_delay;
}

// The descriptor is shared with other processes, so it cannot be made non-blocking. But one that polls as
// writable accepts PIPE_BUF bytes without blocking.
void Output::write_to(Sink& sink) {
  std::string_view rest = sink.backlog;
  int error_number = 0;
  while (!rest.empty() && !sink.broken && (!sink.may_block || is_writable(sink.descriptor))) {
    const ssize_t written = write(sink.descriptor, rest.data(),
                                  sink.may_block ? std::min<size_t>(rest.size(), PIPE_BUF) : rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EAGAIN && errno != EINTR) {
      error_number = errno;
      sink.broken = true;
    }
  }
  sink.backlog.erase(0, sink.broken ? std::string::npos : sink.backlog.size() - rest.size());
  if (error_number != 0 && error_number != EPIPE) {
    has_write_error_ = true;
    print_message(format_text("cannot write to {}: {}", sink.name, std::strerror(error_number)));
  }
}

}  // namespace weft::mpiexec
