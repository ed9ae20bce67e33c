// Passes arbitrary input to the decoder of agreement values, and checks the round trip of what it accepts.
#include "comm/fault/agreement_value.hpp"

#include <cstdlib>
#include <cstring>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<weft::Count> words(size / sizeof(weft::Count));
  if (!words.empty()) std::memcpy(words.data(), data, words.size() * sizeof(weft::Count));
  try {
    weft::AgreementValue value = weft::AgreementValue::decode(words, 1000);
    if (value.encode() != words) std::abort();
    value.merge(weft::AgreementValue(value));
  } catch (const weft::Error& error) {
    if (error.get_error_class() != weft::ErrorClass::intern) std::abort();
  }
  return 0;
}
