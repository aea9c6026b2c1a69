// Built as `cuda-gdb`: runs its arguments as a traced child, passes on signals, and does no more.
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

int main(int /*count*/, char** arguments) {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) execv(arguments[1], arguments + 1);
    _exit(127);
  }
  int status = 0;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
    ptrace(PTRACE_CONT, child, nullptr, WSTOPSIG(status) == SIGTRAP ? 0L : WSTOPSIG(status));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
