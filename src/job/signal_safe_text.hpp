// Text formatting for the path of abort_job(), which may run in a signal handler.
#pragma once

#include <array>
#include <charconv>
#include <string_view>

namespace weft {

// Builds a short message without allocating, and truncates what does not fit.
class SignalSafeText {
 public:
  SignalSafeText& operator<<(std::string_view text) {
    size_ += text.copy(buffer_.data() + size_, buffer_.size() - size_);
    return *this;
  }
  SignalSafeText& operator<<(int value) {
    std::array<char, 16> digits{};
    return *this << std::string_view(digits.data(),
                                     std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  }

  std::string_view get_view() const { return {buffer_.data(), size_}; }

 private:
  std::array<char, 128> buffer_{};
  std::size_t size_ = 0;
};

}  // namespace weft
