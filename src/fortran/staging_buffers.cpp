#include "fortran/staging_buffers.hpp"

#include <cstdint>
#include <cstring>
#include <new>

namespace weft::fortran {
namespace {

// Calls visit(word in the section, word in the copy) in order, and returns the end of the copy's words.
template <class Word, class Visit>
Word* visit_words(const SectionLayout& layout, int depth, char* start, Word* copy, const Visit& visit) {
  const SectionLayout::Loop loop = layout.loops[depth - 1];
  const MPI_Count word_count = layout.block_size / static_cast<MPI_Count>(sizeof(Word));
  for (MPI_Count i = 0; i < loop.count; ++i, start += loop.stride) {
    if (depth > 1) {
      copy = visit_words(layout, depth - 1, start, copy, visit);
    } else {
      for (MPI_Count j = 0; j < word_count; ++j) visit(start + j * sizeof(Word), copy++);
    }
  }
  return copy;
}

// Uses the widest word type that divides the element size.
template <class Visit>
void for_each_word(const SectionLayout& layout, char* copy, const Visit& visit) {
  const auto visit_as = [&](auto word) {
    visit_words(layout, layout.depth, layout.base, reinterpret_cast<decltype(word)*>(copy), visit);
  };
  if (layout.element_size % 8 == 0) return visit_as(std::uint64_t{});
  if (layout.element_size % 4 == 0) return visit_as(std::uint32_t{});
  visit_as(std::uint8_t{});
}

}  // namespace

void StagingBuffers::Buffer::fill() const {
  for_each_word(layout, bytes.get(),
                [](const char* original, auto* word) { std::memcpy(word, original, sizeof *word); });
  if (is_written) std::memcpy(bytes.get() + layout.size, bytes.get(), layout.size);
}

void* StagingBuffers::add(const SectionLayout& layout, bool is_written) {
  std::unique_ptr<char[]> bytes(new (std::nothrow) char[layout.size * (is_written ? 2 : 1)]);
  if (!bytes) return nullptr;
  buffers_.push_back({layout, is_written, std::move(bytes)});
  buffers_.back().fill();
  return buffers_.back().bytes.get();
}

void StagingBuffers::copy_in() {
  for (const Buffer& copy : buffers_) copy.fill();
}

void StagingBuffers::copy_out() {
  for (const Buffer& copy : buffers_) {
    if (!copy.is_written) continue;
    for_each_word(copy.layout, copy.bytes.get(),
                  [size = copy.layout.size]<class Word>(char* original, Word* word) {
                    const Word changed = *word ^ word[size / sizeof(Word)];
                    if (changed == 0) return;
                    Word merged;
                    std::memcpy(&merged, original, sizeof merged);
                    merged = (merged & ~changed) | (*word & changed);
                    std::memcpy(original, &merged, sizeof merged);
                  });
  }
}

}  // namespace weft::fortran
