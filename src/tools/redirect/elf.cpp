#include "tools/redirect/elf.hpp"

#include <sys/mman.h>

#include <cstdint>

#include "tools/redirect/freestanding.hpp"
#include "tools/redirect/process.hpp"

namespace weft::redirect {

[[gnu::visibility("hidden")]] extern const ElfW(Ehdr) module_header asm("__ehdr_start");

namespace {

// The start of a DT_GNU_HASH table. A Bloom filter, the buckets and the hash values follow it.
struct HashHeader {
  std::uint32_t bucket_count, first_hashed_index, bloom_word_count, bloom_shift;
};

// Returns 0 if the dynamic section has no such entry.
ElfW(Xword) get_dynamic_value(const link_map& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader has added the base address to these entries, unless the dynamic section is read-only.
template <class T>
T* get_dynamic_table(const link_map& object, ElfW(Sxword) tag) {
  const ElfW(Addr) address = get_dynamic_value(object, tag);
  return reinterpret_cast<T*>(address != 0 && address < object.l_addr ? address + object.l_addr : address);
}

// Returns the first program header that satisfies `predicate`, or null.
template <class Predicate>
    const ElfW(Phdr) * find_segment(const link_map& library, Predicate predicate) {
  if (library.l_addr == 0) return nullptr;
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(library.l_addr);
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(library.l_addr + header->e_phoff);
  for (int index = 0; index < header->e_phnum; ++index) {
    if (predicate(segments[index])) return &segments[index];
  }
  return nullptr;
}

// Dropping the first character of its name leaves a symbol that nothing defines.
void rename_symbol(const link_map& library, ElfW(Sym) & symbol) {
  const ElfW(Addr) offset = reinterpret_cast<ElfW(Addr)>(&symbol) - library.l_addr;
  const ElfW(Phdr)* segment = find_segment(library, [&](const ElfW(Phdr) & candidate) {
    return candidate.p_type == PT_LOAD && offset - candidate.p_vaddr < candidate.p_memsz;
  });
  if (segment == nullptr) return;
  const ElfW(Addr) start = offset - offset % get_auxiliary_value(AT_PAGESZ);
  const auto protect = [&](long protection) {
    return system_call(SYS_mprotect, static_cast<long>(library.l_addr + start),
                       reinterpret_cast<const void*>(offset + sizeof symbol - start), protection) == 0;
  };
  if (!protect(PROT_READ | PROT_WRITE)) return;
  ++symbol.st_name;
  protect(PROT_READ | ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
          ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0));
}

// Returns null if `library` does not define `name`.
ElfW(Sym) * find_symbol(const link_map& library, const char* name) {
  const auto* header = get_dynamic_table<const HashHeader>(library, DT_GNU_HASH);
  if (header == nullptr || header->bucket_count == 0) return nullptr;
  const auto* bloom_filter = reinterpret_cast<const ElfW(Addr)*>(header + 1);
  const auto* buckets = reinterpret_cast<const std::uint32_t*>(bloom_filter + header->bloom_word_count);
  const std::uint32_t* hashes = buckets + header->bucket_count;
  auto* symbols = get_dynamic_table<ElfW(Sym)>(library, DT_SYMTAB);
  const char* strings = get_dynamic_table<const char>(library, DT_STRTAB);

  std::uint32_t hash = 5381;
  for (const char* rest = name; *rest != 0; ++rest) hash = hash * 33 + static_cast<unsigned char>(*rest);
  for (std::uint32_t index = buckets[hash % header->bucket_count]; index != 0; ++index) {
    const std::uint32_t entry = hashes[index - header->first_hashed_index];  // its low bit ends the bucket
    ElfW(Sym)& symbol = symbols[index];
    if ((entry | 1) == (hash | 1) && symbol.st_shndx != SHN_UNDEF && is_equal(strings + symbol.st_name, name))
      return &symbol;
    if ((entry & 1) != 0) break;
  }
  return nullptr;
}

}  // namespace

bool depends_on(const link_map& object, const char* name) {
  const char* strings = get_dynamic_table<const char>(object, DT_STRTAB);
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && is_equal(strings + entry->d_un.d_val, name)) return true;
  }
  return false;
}

link_map describe_executable() {
  link_map executable{};
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(get_auxiliary_value(AT_PHDR));
  const std::size_t count = get_auxiliary_value(AT_PHNUM);
  for (std::size_t index = 0; index < count; ++index) {
    const ElfW(Phdr)& segment = segments[index];  // PT_PHDR precedes PT_DYNAMIC
    if (segment.p_type == PT_PHDR)
      executable.l_addr = reinterpret_cast<ElfW(Addr)>(segments) - segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC)
      executable.l_ld = reinterpret_cast<ElfW(Dyn)*>(executable.l_addr + segment.p_vaddr);
  }
  return executable;
}

bool imports_function(const link_map& object, const char* prefix) {
  const auto* relocations = get_dynamic_table<const ElfW(Rela)>(object, DT_JMPREL);
  const auto* symbols = get_dynamic_table<const ElfW(Sym)>(object, DT_SYMTAB);
  const char* strings = get_dynamic_table<const char>(object, DT_STRTAB);
  const std::size_t count = get_dynamic_value(object, DT_PLTRELSZ) / sizeof *relocations;
  for (std::size_t index = 0; index < count; ++index) {
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocations[index].r_info)];
    if (strip_prefix(prefix, strings + symbol.st_name) != nullptr) return true;
  }
  return false;
}

// module.ld makes the symbol table writable.
void hide_module_symbol(const char* name) {
  link_map module{};
  module.l_addr = reinterpret_cast<ElfW(Addr)>(&module_header);
  module.l_ld = _DYNAMIC;
  ++find_symbol(module, name)->st_name;
}

ElfW(Addr) find_definition(const link_map& library, const char* name) {
  const ElfW(Sym)* symbol = find_symbol(library, name);
  return symbol != nullptr ? library.l_addr + symbol->st_value : 0;
}

void unbind_weak_reference(const link_map& library, const char* name) {
  const auto* header = get_dynamic_table<const HashHeader>(library, DT_GNU_HASH);
  auto* symbols = get_dynamic_table<ElfW(Sym)>(library, DT_SYMTAB);
  const char* strings = get_dynamic_table<const char>(library, DT_STRTAB);
  // Undefined symbols precede those that the table hashes.
  for (std::uint32_t index = 1; header != nullptr && index < header->first_hashed_index; ++index) {
    ElfW(Sym)& symbol = symbols[index];
    if (ELF64_ST_BIND(symbol.st_info) == STB_WEAK && is_equal(strings + symbol.st_name, name))
      rename_symbol(library, symbol);
  }
}

bool has_static_tls(const link_map& library) {
#ifdef __aarch64__
  // GNU ld does not set the flag here. The relative relocations come first, and are the bulk.
  const auto* relocations = get_dynamic_table<const ElfW(Rela)>(library, DT_RELA);
  const std::size_t count = get_dynamic_value(library, DT_RELASZ) / sizeof *relocations;
  for (std::size_t index = get_dynamic_value(library, DT_RELACOUNT); index < count; ++index) {
    if (ELF64_R_TYPE(relocations[index].r_info) == R_AARCH64_TLS_TPREL) return true;
  }
#endif
  return (get_dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS) != 0;
}

std::size_t get_tls_size(const link_map& library) {
  const ElfW(Phdr)* segment =
      find_segment(library, [](const ElfW(Phdr) & candidate) { return candidate.p_type == PT_TLS; });
  return segment != nullptr ? segment->p_memsz : 0;
}

}  // namespace weft::redirect
