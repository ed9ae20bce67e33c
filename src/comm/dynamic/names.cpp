#include "comm/dynamic/names.hpp"

#include "job/name_service.hpp"
#include "job/pmi_message.hpp"

namespace weft {
namespace {

constexpr size_t max_service_name_length = 255;

void check_service_name(std::string_view service, ErrorClass error_class) {
  if (service.empty() || service.size() > max_service_name_length)
    fail(error_class, "service_name has {} characters, but must have 1 to {}", service.size(),
         max_service_name_length);
}

}  // namespace

void publish_name(Launcher& launcher, std::string_view service, std::string_view port) {
  check_service_name(service, ErrorClass::service);
  if (!launcher.publish(service, port))
    fail(ErrorClass::service,
         "service_name is '{}', which is published already, or the launcher keeps no names", service);
}

void unpublish_name(Launcher& launcher, std::string_view service, std::string_view port) {
  check_service_name(service, ErrorClass::service);
  if (launcher.lookup(service) != port || !launcher.unpublish(service))
    fail(ErrorClass::service, "service_name is '{}', which is not published with this port", service);
}

std::string lookup_name(Launcher& launcher, std::string_view service) {
  check_service_name(service, ErrorClass::name);
  if (auto port = launcher.lookup(service)) return *port;
  if (const auto port = query_service(escape_for_pmi(service))) return unescape_from_pmi(*port);
  fail(ErrorClass::name, "service_name is '{}', which is not published", service);
}

}  // namespace weft
