#include "preload/front/next_dlsym.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <string.h>

// musl lacks it, and ends a program whose preloaded library has an unresolved symbol.
#pragma weak dlvsym

// The first version of glibc for the processor, under which every later one still has dlsym.
#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

// Every way of asking musl's loader for dlsym leads back to ours, so this reads its symbol table.
static Dlsym DlsymOfMusl(void) {
  const struct link_map* libc = NULL;
  dlinfo(dlopen("libc.so", RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, (void*)&libc);
  ElfW(Addr) symbols = libc->l_addr;
  ElfW(Addr) names = libc->l_addr;
  for (const ElfW(Dyn)* entry = libc->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_SYMTAB) symbols += entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) names += entry->d_un.d_ptr;
  }
  const ElfW(Sym)* symbol = (const ElfW(Sym)*)symbols;
  while (strcmp((const char*)names + symbol->st_name, "dlsym") != 0) ++symbol;
  return (Dlsym)(libc->l_addr + symbol->st_value);
}

Dlsym LibcDlsym(void) {
  static _Atomic(Dlsym) known;
  if (known == NULL) {
    known = dlvsym != NULL ? (Dlsym)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC) : DlsymOfMusl();
  }
  return known;
}

Dlsym NextDlsym(void) {
  static _Atomic(Dlsym) known;
  // libc's own would skip a second interposer, such as a GPU-sharing layer.
  if (known == NULL) known = (Dlsym)LibcDlsym()(RTLD_NEXT, "dlsym");
  return known;
}
