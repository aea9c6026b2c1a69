// A job's child that never uses CUDA. test_children.py builds it in several ways. It prints what
// must not depend on the shim, and on stderr the libraries that it has. With an argument, it writes
// past the end of an allocation.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LOOKS_UP
static void LookUp(const char* name) {
  void* const handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
  printf("%s:", name);
  for (size_t at = 0; at < sizeof handles / sizeof *handles; ++at) {
    const void* found = dlsym(handles[at], name);
    printf(" %s%s", found != NULL ? "found" : "missing", dlerror() != NULL ? "+error" : "");
  }
  printf("\n");
}
#endif

static void* Work(void* unused) {
#ifdef LOOKS_UP
  ((int (*)(const char*))dlsym(RTLD_NEXT, "puts"))("called through dlsym");
  const char* names[] = {"puts", "cuserid", "nothing", "cuInit", "cuNothing", "cuptiFinalize"};
  for (size_t at = 0; at < sizeof names / sizeof *names; ++at) LookUp(names[at]);
#endif
  puts("a thread ran");
  return unused;
}

int main(int count, char** arguments) {
  volatile char* memory = malloc(strlen(arguments[0]));
  memory[count > 1 ? strlen(arguments[0]) : 0] = 0;
  free((void*)memory);

  pthread_t thread;
  pthread_create(&thread, NULL, Work, NULL);
  pthread_join(thread, NULL);

  int status = 0;
  if (fork() == 0) _exit(3);
  wait(&status);
  printf("a child gave %d\n", WEXITSTATUS(status));

  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[1024]; fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, ".so") != NULL) fprintf(stderr, "mapped %s", strrchr(line, '/') + 1);
  }
  fclose(maps);
  return 7;
}
