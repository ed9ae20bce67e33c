#include "fortran/element_spacing.hpp"

#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "config.h"

namespace weft::fortran {
namespace {

// Returns the executable's .comment section, in which each compiler that contributed has stored its version.
std::string read_compiler_versions() {
  std::ifstream file("/proc/self/exe", std::ios::binary);
  const auto read_at = [&](std::size_t offset, void* target, std::size_t size) {
    file.seekg(static_cast<std::streamoff>(offset))
        .read(static_cast<char*>(target), static_cast<std::streamsize>(size));
  };
  ElfW(Ehdr) header{};
  ElfW(Shdr) names{}, section{};
  read_at(0, &header, sizeof header);
  read_at(header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    char name[sizeof ".comment"] = {};
    read_at(header.e_shoff + i * sizeof section, &section, sizeof section);
    read_at(names.sh_offset + section.sh_name, name, sizeof name);
    if (!std::ranges::equal(name, ".comment")) continue;
    std::string versions(section.sh_size, '\0');
    read_at(section.sh_offset, versions.data(), versions.size());
    return versions;
  }
  return {};
}

// configure has probed one gfortran, but other releases can read its modules.
bool is_span_always_initialized() {
  static const bool result = [] {
    const std::string versions = read_compiler_versions();
    for (std::size_t i = versions.find("GCC: "); i != std::string::npos; i = versions.find("GCC: ", i + 1)) {
      if (std::string_view(&versions[i]).find(" " GFORTRAN_VERSION) == std::string::npos) return false;
    }
    return GFORTRAN_SETS_SPAN != 0;
  }();
  return result;
}

// Returns 0 if `address` is not mapped.
std::size_t read_word(const char* address) {
  std::size_t word = 0;
  const iovec local{&word, sizeof word}, remote{const_cast<char*>(address), sizeof word};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) > 0 ? word : 0;
}

// Whether `base` starts a block of glibc's malloc that was allocated for `size` bytes, and that is too small
// for `spanned_size`. The word before a block holds the size of its chunk, and flags.
bool is_heap_block(const char* base, std::size_t size, std::size_t spanned_size) {
  constexpr std::size_t word = sizeof(std::size_t), alignment = 16, min_chunk_size = 32;
  constexpr std::size_t previous_in_use = 1, is_mapped = 2, flags = 7;
  const auto address = reinterpret_cast<std::uintptr_t>(base);
  if (address % alignment != 0) return false;
  const std::size_t header = read_word(base - word), chunk_size = header & ~flags;
  if (chunk_size < size + word || chunk_size >= spanned_size + word) return false;
  if ((header & is_mapped) != 0) {
    const auto page_size = static_cast<std::size_t>(getpagesize());
    return address % page_size == 2 * word && chunk_size % page_size == 0 &&
           chunk_size <= size + page_size + min_chunk_size;
  }
  return chunk_size % alignment == 0 && chunk_size < size + word + alignment + min_chunk_size &&
         (read_word(base - word + chunk_size) & previous_in_use) != 0;
}

// Whether the array is contiguous if its elements fill their span.
bool has_unit_strides(const Descriptor& array) {
  std::ptrdiff_t expected = 1;
  for (const Descriptor::Dimension& dimension : array.get_dimensions()) {
    if (dimension.get_extent() > 1 && dimension.get_stride() != expected) return false;
    expected *= dimension.get_extent();
  }
  return true;
}

}  // namespace

std::optional<ElementSpacing> find_element_spacing(const Descriptor& array, MPI_Count count,
                                                   MPI_Datatype type) {
  const std::ptrdiff_t size = array.declared_size, span = array.span,
                       element_count = array.get_element_count();
  const ElementSpacing dense{size, size};
  const bool is_unlimited = array.type == Descriptor::Type::unlimited_polymorphic;
  const bool may_be_polymorphic = is_unlimited || array.type == Descriptor::Type::derived;
  const bool is_span_plausible = array.has_distinct_span() && span > 0 && span <= INT32_MAX;
  const bool is_strided = !has_unit_strides(array);
  if (element_count <= 1 || (is_unlimited && !is_strided)) return dense;
  if (!is_span_plausible && !(may_be_polymorphic && is_strided)) return dense;

  // The buffer is not accessed, or the C function reports the bad argument.
  MPI_Count lb = 0, extent = 0;
  if (count <= 0 || type == MPI_DATATYPE_NULL || PMPI_Type_get_extent_c(type, &lb, &extent) != MPI_SUCCESS)
    return dense;

  if (may_be_polymorphic) {
    // The span of an assumed-rank polymorphic dummy is uninitialized, so the arguments must confirm it.
    const __int128 access_size = static_cast<__int128>(count) * extent;
    const bool exceeds_declared_type = access_size > element_count * size;
    if (!is_strided && exceeds_declared_type) return dense;
    if (is_span_plausible && (extent == span || access_size == element_count * span))
      return ElementSpacing{span, span};
    if (is_unlimited || exceeds_declared_type) return std::nullopt;
    if (!is_span_plausible) return dense;
  } else if (is_span_always_initialized()) {
    return ElementSpacing{size, span};
  }

  // An allocatable array may have an uninitialized span. If so, the spanned elements would not fit in its
  // block.
  const auto spanned_size = (element_count - 1) * span + size;
  if (is_heap_block(static_cast<const char*>(array.base), element_count * size, spanned_size)) return dense;
  return std::nullopt;
}

}  // namespace weft::fortran
