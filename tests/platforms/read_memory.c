// qemu-user lacks process_vm_readv, by which the collector reads memory that may be gone. Writing
// that memory to a pipe copies it likewise, and fails with EFAULT if it is not mapped.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

// Reads the calling process only, and no more than a pipe holds.
ssize_t process_vm_readv(pid_t pid, const struct iovec* to, unsigned long to_count,
                         const struct iovec* from, unsigned long from_count, unsigned long flags) {
  int ends[2];
  if (pid != getpid() || flags != 0) {
    errno = EINVAL;
    return -1;
  }
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return -1;
  ssize_t size = writev(ends[1], from, (int)from_count);
  if (size > 0) size = readv(ends[0], to, (int)to_count);
  const int error = errno;
  close(ends[0]);
  close(ends[1]);
  errno = error;
  return size;
}
