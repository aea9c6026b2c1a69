#pragma once

typedef void* (*Dlsym)(void* handle, const char* symbol);

// The dlsym that the program would call without us. Allocators and sanitizers get here while they
// start, so it calls nothing of theirs.
Dlsym NextDlsym(void);

// libc's own, which finds what the loader would bind a linked call to, whatever a layer would say.
Dlsym LibcDlsym(void);
