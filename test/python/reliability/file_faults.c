/* Preloaded, it makes a chosen call that changes files end the process, or find the disk full. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

static long calls_left = -1;
static bool kills, lacks_links;

void set_fault(long after_calls, bool is_fatal, bool has_links) {
  calls_left = after_calls;
  kills = is_fatal;
  lacks_links = !has_links;
}

bool was_reached(void) { return calls_left == 0; }

static bool is_full(void) {
  if (calls_left != 0) {
    calls_left -= calls_left > 0;
    return false;
  }
  if (kills)
    raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

ssize_t write(int file, const void *bytes, size_t count) {
  return file > STDERR_FILENO && is_full() ? -1 : REAL(write)(file, bytes, count);
}

int fsync(int file) { return is_full() ? -1 : 0; }

int link(const char *from, const char *to) {
  if (lacks_links) {
    errno = EPERM;
    return -1;
  }
  return is_full() ? -1 : REAL(link)(from, to);
}

/* These two need no room. */

int rename(const char *from, const char *to) {
  is_full();
  return REAL(rename)(from, to);
}

int unlink(const char *path) {
  is_full();
  return REAL(unlink)(path);
}
