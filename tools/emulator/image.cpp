#include "image.h"

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

// The linker's list of the entries that __launch_bounds__ padded. Both are null if there is none.
extern "C" {
extern const void* const __start___patchable_function_entries[]
    __attribute__((weak, visibility("hidden")));
extern const void* const __stop___patchable_function_entries[]
    __attribute__((weak, visibility("hidden")));
}

namespace emulator {
namespace {

// Lies at the same offset in every thread's copy of the segment.
thread_local char anchor;

struct Image {
  const char* path = nullptr;
  uintptr_t load_bias = 0;
  Range range;
  size_t anchor_offset = 0;
  size_t thread_local_bytes = 0;
};

int describe_if_ours(dl_phdr_info* info, size_t, void* result) {
  Image image{.path = info->dlpi_name, .load_bias = info->dlpi_addr, .range = {}};
  for (int i = 0; i < info->dlpi_phnum; ++i) {
    const auto& segment = info->dlpi_phdr[i];
    if (segment.p_type == PT_TLS) image.thread_local_bytes = segment.p_memsz;
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t begin = info->dlpi_addr + segment.p_vaddr;  // Listed in ascending order.
    if (image.range.bytes == 0) image.range.begin = begin;
    image.range.bytes = begin + segment.p_memsz - image.range.begin;
  }
  if (!image.range.contains(reinterpret_cast<uintptr_t>(&describe_if_ours))) return 0;
  image.anchor_offset = address_of(&anchor) - address_of(info->dlpi_tls_data);
  *static_cast<Image*>(result) = image;
  return 1;
}

const Image& image() {
  static const Image found = [] {
    *static_cast<volatile char*>(&anchor) = 0;  // A thread gets its copy only at first use.
    Image result;
    dl_iterate_phdr(describe_if_ours, &result);
    return result;
  }();
  return found;
}

template <class T>
std::vector<T> read_array(std::FILE* file, size_t offset, size_t count) {
  std::vector<T> items(count);
  std::fseek(file, static_cast<long>(offset), SEEK_SET);
  if (std::fread(items.data(), sizeof(T), count, file) != count) items.clear();
  return items;
}

// dladdr knows only exported names, and kernels are seldom exported.
std::map<uintptr_t, std::string> read_function_symbols() {
  std::map<uintptr_t, std::string> names;
  std::FILE* file = std::fopen(*image().path ? image().path : "/proc/self/exe", "rb");
  if (!file) return names;
  for (const auto& header : read_array<Elf64_Ehdr>(file, 0, 1)) {
    const auto sections = read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
    for (const auto& table : sections) {
      if (table.sh_type != SHT_SYMTAB) continue;
      const auto& strings = sections[table.sh_link];
      const auto text = read_array<char>(file, strings.sh_offset, strings.sh_size);
      const size_t count = table.sh_size / sizeof(Elf64_Sym);
      for (const auto& symbol : read_array<Elf64_Sym>(file, table.sh_offset, count)) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= text.size()) continue;
        names[symbol.st_value] = &text[symbol.st_name];
      }
    }
  }
  std::fclose(file);
  return names;
}

// With control-flow protection, a function opens with endbr64 and the NOPs follow it.
constexpr unsigned char kEndBranch[] = {0xF3, 0x0F, 0x1E, 0xFA};
constexpr unsigned char kNop = 0x90;

bool is_end_branch(const unsigned char* code) {
  return std::memcmp(code, kEndBranch, sizeof(kEndBranch)) == 0;
}

}  // namespace

Range image_range() { return image().range; }

Range shared_segment() {
  return {address_of(&anchor) - image().anchor_offset, image().thread_local_bytes};
}

std::string function_name(const void* function) {
  static const auto symbols = read_function_symbols();
  const uintptr_t offset = address_of(function) - image().load_bias;
  const auto symbol = symbols.find(offset);
  if (symbol == symbols.end()) return "the kernel at offset " + std::to_string(offset);
  char* demangled = abi::__cxa_demangle(symbol->second.c_str(), nullptr, nullptr, nullptr);
  const std::string name = demangled ? demangled : symbol->second;
  std::free(demangled);
  return name;
}

int max_block_threads([[maybe_unused]] const void* kernel) {
  int warps = 0;
#ifdef __x86_64__
  const auto* code = static_cast<const unsigned char*>(kernel);
  if (is_end_branch(code)) code += sizeof(kEndBranch);
  while (code[warps] == kNop) ++warps;
#endif
  return warps ? std::min(32 * warps, 1024) : 1024;
}

std::vector<const void*> bounded_kernels() {
  std::vector<const void*> kernels;
  for (const auto* entry = __start___patchable_function_entries;
       entry != __stop___patchable_function_entries; ++entry) {
    const auto* before = static_cast<const unsigned char*>(*entry) - sizeof(kEndBranch);
    kernels.push_back(is_end_branch(before) ? before : *entry);
  }
  return kernels;
}

}  // namespace emulator
