#include "engine/call_site.h"

#include <link.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "engine/settings.h"

// Python's own functions, which are null in a process that has no Python. Its headers may be
// absent.
extern "C" {
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] void* PyGILState_GetThisThreadState();
[[gnu::weak]] int PyGILState_Check();
[[gnu::weak]] int PyGILState_Ensure();
[[gnu::weak]] void PyGILState_Release(int state);
[[gnu::weak]] void* PyInterpreterState_Main();
[[gnu::weak]] void* PyInterpreterState_ThreadHead(void* interpreter);
[[gnu::weak]] void* PyThreadState_Next(void* thread);
[[gnu::weak]] void* PyThreadState_GetFrame(void* thread);
[[gnu::weak]] void* PyFrame_GetBack(void* frame);
[[gnu::weak]] void* PyFrame_GetCode(void* frame);
[[gnu::weak]] int PyFrame_GetLineNumber(void* frame);
[[gnu::weak]] void* PyObject_GetAttrString(void* object, const char* name);
[[gnu::weak]] void* PyObject_Str(void* object);
[[gnu::weak]] void* PyUnicode_EncodeFSDefault(void* text);
[[gnu::weak]] const char* PyBytes_AsString(void* bytes);
[[gnu::weak]] void PyErr_Fetch(void** type, void** value, void** traceback);
[[gnu::weak]] void PyErr_Restore(void* type, void* value, void* traceback);
[[gnu::weak]] void Py_DecRef(void* object);
}

namespace emulator {
namespace {

constexpr size_t kMaxHostFrames = 16;

const std::string* kept_path(std::string path) {
  static std::mutex mutex;
  static auto& paths = *new std::set<std::string>;
  std::lock_guard lock(mutex);
  return &*paths.insert(std::move(path)).first;
}

std::string absolute_path(const char* path) {
  char whole[PATH_MAX];
  return path[0] != '/' && realpath(path, whole) ? whole : path;
}

std::string_view without_folder(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The code of a library or a program, as it is loaded.
struct HostCode {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t base = 0;
  const std::string* path = nullptr;
  // Whether it only acts for its caller, as the emulator's libraries and memcpy do.
  bool is_skipped = true;

  bool holds(uint64_t address) const { return start <= address && address < end; }
};

int list_host_code(dl_phdr_info* library, size_t, void* list) {
  char program[PATH_MAX] = {};
  const bool is_program = !*library->dlpi_name && realpath("/proc/self/exe", program);
  const std::string* path = kept_path(is_program ? program : absolute_path(library->dlpi_name));
  const bool is_skipped = std::ranges::any_of(
      std::array{"libkernelwright_", "libamdhip64.", "libhipblas", "libc.so", "libc-2."},
      [&](const char* name) { return without_folder(*path).starts_with(name); });
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const auto& segment = library->dlpi_phdr[index];
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    const uint64_t start = library->dlpi_addr + segment.p_vaddr;
    static_cast<std::vector<HostCode>*>(list)->push_back(
        {start, start + segment.p_memsz, library->dlpi_addr, path, is_skipped});
  }
  return 0;
}

int count_loads_and_unloads(dl_phdr_info* library, size_t, void*) {
  return library->dlpi_adds + library->dlpi_subs;
}

HostCode host_code_at(uint64_t address) {
  static std::mutex mutex;
  static auto& loaded = *new std::vector<HostCode>;
  static int listed_at = 0;
  std::lock_guard lock(mutex);
  if (const int now = dl_iterate_phdr(count_loads_and_unloads, nullptr); now != listed_at) {
    listed_at = now;
    loaded.clear();
    dl_iterate_phdr(list_host_code, &loaded);
  }
  const auto found = std::ranges::find_if(loaded, [&](auto& code) { return code.holds(address); });
  return found == loaded.end() ? HostCode{} : *found;
}

// The frames in the first library that is not skipped.
struct HostStack {
  HostCode code;
  std::vector<uint64_t> addresses;
};

_Unwind_Reason_Code add_host_frame(_Unwind_Context* frame, void* data) {
  HostStack& stack = *static_cast<HostStack*>(data);
  int is_interrupted = 0;
  uint64_t address = _Unwind_GetIPInfo(frame, &is_interrupted);
  // A return address may belong to the line after the call.
  address -= !is_interrupted;
  if (!stack.code.holds(address)) {
    if (!stack.addresses.empty()) return _URC_NORMAL_STOP;
    stack.code = host_code_at(address);
  }
  if (!stack.code.is_skipped) stack.addresses.push_back(address - stack.code.base);
  return stack.addresses.size() < kMaxHostFrames ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

// Null for a thread that has never run Python.
void* python_thread() {
  return Py_IsInitialized && Py_IsInitialized() ? PyGILState_GetThisThreadState() : nullptr;
}

bool is_only_python_thread(void* thread) {
  return PyInterpreterState_ThreadHead(PyInterpreterState_Main()) == thread &&
         !PyThreadState_Next(thread);
}

// An attribute of the frame's code object, as text.
std::string code_attribute(void* frame, const char* name) {
  void* code = PyFrame_GetCode(frame);
  void* value = PyObject_GetAttrString(code, name);
  void* text = value ? PyObject_Str(value) : nullptr;
  void* bytes = text ? PyUnicode_EncodeFSDefault(text) : nullptr;
  const std::string result = bytes ? PyBytes_AsString(bytes) : "";
  for (void* each : {bytes, text, value, code}) Py_DecRef(each);
  return result;
}

std::string script_of(void* frame) { return code_attribute(frame, "co_filename"); }

// A function that torch.compile has rewritten says that it is at its first line, whatever it does.
bool is_rewritten(void* frame) {
  return code_attribute(frame, "co_names").find("'__compiled_fn_") != std::string::npos;
}

// torch.compile names what it writes by a hash, in whichever folder it is told to.
bool is_generated(std::string_view script) {
  constexpr size_t kHashLength = 52;
  const std::string_view name = without_folder(script);
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kHashLength;
}

bool is_users_script(std::string_view script) {
  // Installed packages, the emulator's own, and Triton wherever it lies.
  constexpr std::array kOthers{"/lib/python3",     "/lib64/python3",    "/site/kernelwright_",
                               "/triton/runtime/", "/triton/backends/", "/triton/compiler/"};
  const auto is_in = [&](const char* part) { return script.find(part) != script.npos; };
  return !script.empty() && !script.starts_with('<') && !is_generated(script) &&
         std::ranges::none_of(kOthers, is_in);
}

// `script` is a kept path.
bool is_in_project(const std::string* script) {
  static std::mutex mutex;
  static auto& answers = *new std::map<const std::string*, bool>;
  std::lock_guard lock(mutex);
  const auto [answer, is_new] = answers.try_emplace(script);
  if (char whole[PATH_MAX]; is_new && realpath(script->c_str(), whole)) {
    answer->second = std::string_view(whole).starts_with(settings().project + "/");
  }
  return answer->second;
}

// The innermost line in the project's files, or else outside installed packages. It needs the GIL.
std::pair<const std::string*, int> users_line(void* thread) {
  std::pair<const std::string*, int> found;
  // The caller may be on its way out with an exception.
  void *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  bool is_compiled = false;
  for (void* frame = PyThreadState_GetFrame(thread); frame;) {
    bool is_own = false;
    const std::string script = script_of(frame);
    is_compiled |= is_generated(script);
    if (is_users_script(script) && !(is_compiled && is_rewritten(frame))) {
      const std::string* path = kept_path(absolute_path(script.c_str()));
      is_own = is_in_project(path);
      if (is_own || !found.first) found = {path, PyFrame_GetLineNumber(frame)};
    }
    void* outer = is_own ? nullptr : PyFrame_GetBack(frame);
    Py_DecRef(frame);
    frame = outer;
  }
  PyErr_Restore(type, value, traceback);
  return found;
}

// On autograd's own thread: the one thread that waits in `backward`, or null. It needs the GIL.
void* caller_of_backward() {
  char name[16] = {};
  pthread_getname_np(pthread_self(), name, sizeof name);
  if (!std::string_view(name).starts_with("pt_autograd")) return nullptr;
  std::vector<void*> waiting;
  void* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
  for (; thread; thread = PyThreadState_Next(thread)) {
    void* frame = PyThreadState_GetFrame(thread);
    if (frame && script_of(frame).ends_with("/torch/autograd/graph.py")) waiting.push_back(thread);
    Py_DecRef(frame);
  }
  return waiting.size() == 1 ? waiting[0] : nullptr;
}

}  // namespace

CallSite CallSite::in_cpp() {
  CallSite site;
  site.add_stack();
  return site;
}

// The caller may hold a lock that another thread waits for with the GIL. ctypes, which calls
// through libffi, holds none.
CallSite CallSite::of_caller() {
  CallSite site = in_cpp();
  void* thread = python_thread();
  if (thread && (PyGILState_Check() || is_only_python_thread(thread) ||
                 site.library().starts_with("libffi"))) {
    site.add_python_line();
  }
  if (thread && PyGILState_Check() && !(site.script_ && is_in_project(site.script_))) {
    if (void* caller = caller_of_backward())
      std::tie(site.script_, site.line_) = users_line(caller);
  }
  return site;
}

CallSite CallSite::in_python() {
  CallSite site;
  site.add_python_line();
  return site;
}

CallSite CallSite::of_caller_and_python() {
  CallSite site = in_python();
  site.add_stack();
  return site;
}

Place CallSite::place(std::string role) const {
  return {std::move(role), stack_, object_ ? *object_ : "", script_ ? *script_ : "", line_};
}

std::string_view CallSite::library() const { return object_ ? without_folder(*object_) : ""; }

void CallSite::add_stack() {
  HostStack stack;
  _Unwind_Backtrace(add_host_frame, &stack);
  if (stack.addresses.empty()) return;
  object_ = stack.code.path;
  stack_ = std::move(stack.addresses);
}

void CallSite::add_python_line() {
  void* thread = python_thread();
  if (!thread) return;
  const int gil = PyGILState_Ensure();
  std::tie(script_, line_) = users_line(thread);
  PyGILState_Release(gil);
}

}  // namespace emulator
