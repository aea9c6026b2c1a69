// GCC's AddressSanitizer ends a program in which any library comes before its runtime, in case that
// library replaces what it intercepts. We replace none of that. ASAN_OPTIONS is read after this.
__attribute__((visibility("default"))) const char* __asan_default_options(void) {
  return "verify_asan_link_order=0";
}
