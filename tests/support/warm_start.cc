// A library for LD_PRELOAD that turns a program, once it is loaded, into a server that forks it.
// Most of a short run of the command would otherwise go into loading its libraries.
//
// A request on the socket $LIMNO_WARM_SOCKET holds words that each end with a zero byte: the
// directory, the environment, an empty one, and the arguments. With them come the descriptors of
// stdin, stdout and stderr, and perhaps the child's $LIMNO_FAULT_SOCKET. The reply is the child's
// status, as waitpid() gives it.

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

using Main = int (*)(int, char**, char**);
Main real_main = nullptr;

struct Request {
  std::string words = std::string(1 << 17, '\0');
  std::vector<int> descriptors;
};

bool receive(int socket, Request& request) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(4 * sizeof(int))> control{};
  iovec text{request.words.data(), request.words.size()};
  msghdr message{.msg_iov = &text,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = ::recvmsg(socket, &message, 0);
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (size <= 0 || rights == nullptr || (message.msg_flags & MSG_TRUNC) != 0) return false;
  request.words.resize(size);
  request.descriptors.resize((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
  std::memcpy(request.descriptors.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  return true;
}

int run_child(Request& request) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int i = 0; i < 3; ++i) {
    ::dup2(request.descriptors[i], i);
    ::close(request.descriptors[i]);
  }
  std::vector<char*> words;
  for (size_t at = 0; at < request.words.size(); at = request.words.find('\0', at) + 1) {
    words.push_back(&request.words[at]);
  }
  if (::chdir(words.front()) != 0) std::abort();
  ::clearenv();
  auto word = words.begin() + 1;
  for (; **word != '\0'; ++word) ::putenv(*word);
  if (request.descriptors.size() > 3) {
    ::setenv("LIMNO_FAULT_SOCKET", std::to_string(request.descriptors[3]).c_str(), 1);
  }
  std::vector<char*> arguments(word + 1, words.end());
  arguments.push_back(nullptr);
  return real_main(static_cast<int>(arguments.size()) - 1, arguments.data(), environ);
}

int serve(int /*count*/, char** /*arguments*/, char** /*variables*/) {
  const auto socket = static_cast<int>(std::strtol(std::getenv("LIMNO_WARM_SOCKET"), nullptr, 10));
  // A child's environment lies in it, and is read until the very end.
  static auto& request = *new Request();
  for (; receive(socket, request); request = {}) {
    const pid_t child = ::fork();
    if (child == 0) {
      ::close(socket);
      return run_child(request);
    }
    for (const int descriptor : request.descriptors) ::close(descriptor);
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) != child) return 1;
    ::send(socket, &status, sizeof status, 0);
  }
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): it stands in for libc's.
extern "C" int __libc_start_main(Main main, int count, char** arguments, void* init, void* fini,
                                 void* loader_fini, void* stack_end) {
  real_main = main;
  const auto next =
      reinterpret_cast<decltype(&__libc_start_main)>(::dlsym(RTLD_NEXT, "__libc_start_main"));
  return next(serve, count, arguments, init, fini, loader_fini, stack_end);
}
