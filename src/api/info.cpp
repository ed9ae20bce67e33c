#include "comm/info.hpp"

#include "api/entry.hpp"
#include "base/check.hpp"
#include "comm/environment.hpp"

namespace weft::api {

template <>
void bind_predefined<Kind::info>(Id id) {
  if (id != abi::to_id(MPI_INFO_ENV)) return;
  bind(MPI_INFO_ENV,
       *create_environment_info(get_progress().is_running() ? &get_progress().get_job() : nullptr, {}));
}

namespace {

// The limits include the null terminator.
std::string_view checked_key(std::string_view key) {
  if (key.empty() || key.size() >= MPI_MAX_INFO_KEY) {
    fail(ErrorClass::info_key, "key has {} characters, but must have 1 to {}", key.size(),
         MPI_MAX_INFO_KEY - 1);
  }
  return key;
}

const std::string* find(const Info& info, const char* key, int& flag) {
  const std::string* value = info.find(checked_key(key));
  flag = value != nullptr ? 1 : 0;
  return value;
}

void Info_create(HandleSlot<Info> info) { info.set(make<Info>()); }

void Info_create_env(int argc, char** argv, HandleSlot<Info> info) {
  if (argc < 0) report_tolerated("MPI_Info_create_env: argc is {}, which is negative", argc);
  std::vector<std::string> command;
  for (int i = 0; argv != nullptr && i < argc && argv[i] != nullptr; ++i) command.emplace_back(argv[i]);
  info.set(
      create_environment_info(get_progress().is_running() ? &get_progress().get_job() : nullptr, command));
}

void Info_dup(const Info& info, HandleSlot<Info> newinfo) { newinfo.set(info.copy()); }

void Info_free(HandleSlot<Info> info) {
  if (is_predefined(info.get())) fail(ErrorClass::info, "info is MPI_INFO_ENV, which cannot be freed");
  info.release(info.get());
}

void Info_set(Info& info, const char* key, std::string_view value) {
  if (value.size() > MPI_MAX_INFO_VAL) {
    fail(ErrorClass::info_value, "value has {} characters, and the limit is {}", value.size(),
         MPI_MAX_INFO_VAL);
  }
  info.set(checked_key(key), value);
}

[[maybe_unused]] void Info_set_hex(Info& info, const char* key, const void* value, int value_size) {
  if (value_size < 0) fail(ErrorClass::arg, "value_size is {}, which is negative", value_size);
  const Array<const std::uint8_t> bytes(static_cast<const std::uint8_t*>(value), "value");
  std::string digits;
  for (const std::uint8_t byte : bytes.first(value_size)) digits += format_text("{:02x}", byte);
  Info_set(info, key, digits.c_str());
}

void Info_delete(Info& info, const char* key) {
  if (!info.erase(checked_key(key))) fail(ErrorClass::info_nokey, "key is '{}', which is not set", key);
}

void Info_get_string(const Info& info, const char* key, int& buflen, char* value, int& flag) {
  if (buflen < 0) fail(ErrorClass::arg, "buflen is {}, which is negative", buflen);
  const std::string* found = find(info, key, flag);
  if (found == nullptr) return;
  if (buflen > 0) copy_string(require_non_null(value, "value"), *found, buflen);
  buflen = static_cast<int>(found->size()) + 1;
}

void Info_get_nkeys(const Info& info, int& nkeys) { nkeys = static_cast<int>(info.entries().size()); }

void Info_get_nthkey(const Info& info, int n, char* key) {
  if (n < 0 || n >= std::ssize(info.entries())) {
    fail(ErrorClass::arg, "n is {}, but info has {} keys", n, info.entries().size());
  }
  copy_string(key, info.entries()[n].key, MPI_MAX_INFO_KEY);
}

void Info_get(const Info& info, const char* key, int valuelen, char* value, int& flag) {
  if (valuelen < 0) fail(ErrorClass::arg, "valuelen is {}, which is negative", valuelen);
  if (const std::string* found = find(info, key, flag)) copy_string(value, *found, Count{valuelen} + 1);
}

void Info_get_valuelen(const Info& info, const char* key, int& valuelen, int& flag) {
  if (const std::string* found = find(info, key, flag)) valuelen = static_cast<int>(found->size());
}

}  // namespace
}  // namespace weft::api

#include "entries/info.inc"
