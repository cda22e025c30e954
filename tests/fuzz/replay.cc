// Stands in for libFuzzer in builds without it: gives the target each file that is named.

#include <span>

#include "storage/object_store.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size);

int main(int argc, char** argv) {
  for (const char* path : std::span(argv, argc).subspan(1)) {
    const std::string bytes = limno::local_store()->read(path);
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
