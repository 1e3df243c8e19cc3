// hipRTC's programs. Each is kept as it is given, and compiled by emulator/hiprtc/compiling.py.
#include <hip/hip_version.h>
#include <hip/hiprtc.h>

#include <algorithm>

#include "engine/child_program.h"
#include "engine/json.h"
#include "engine/records.h"
#include "engine/settings.h"
#include "hip/handles.h"

namespace emulator::hiprtc {
namespace {

using Strings = std::conditional_t<HIP_VERSION_MAJOR >= 7, const char* const*, const char**>;

struct SourceFile {
  std::string name;
  std::string text;
};

struct Program {
  SourceFile source;
  std::vector<SourceFile> headers = {};
  std::vector<std::string> expressions = {};
  // One for each expression that there was at the compile. It is empty if that named nothing.
  std::vector<std::string> lowered_names = {};
  std::string log = {};
  std::string code = {};
};
using Programs = hip::Handles<Program>;

bool has_text(const char* text) { return text && *text; }

// `&kernel` and `kernel` are one expression.
std::string_view without_ampersand(std::string_view expression) {
  return expression.substr(expression.starts_with('&'));
}

std::string json_of_file(const SourceFile& file) {
  return json_object({{"name", json(file.name)}, {"text", json(file.text)}});
}

// Takes the text before the next null byte off `answer`.
std::string take_field(std::string_view& answer) {
  const std::string field(answer.substr(0, answer.find('\0')));
  answer.remove_prefix(std::min(field.size() + 1, answer.size()));
  return field;
}

// An error in the source is no fault here: the program gets the log, and may well expect it.
hiprtcResult compile(Program& program, const std::vector<std::string>& options) {
  const std::string request = json_object({{"source", json_of_file(program.source)},
                                           {"headers", json_list(program.headers, json_of_file)},
                                           {"expressions", json_list(program.expressions)},
                                           {"options", json_list(options)}});
  const auto& command = settings().hiprtc;
  const std::string whole = command.empty() ? "" : run_child(command, request);
  if (whole.find('\0') == whole.npos) {
    program.log = "the toolchain's hipRTC did not run" + (whole.empty() ? "" : ": " + whole);
    record_fault({kEmulatorFailed, program.log});
    return HIPRTC_ERROR_INTERNAL_ERROR;
  }
  std::string_view answer = whole;
  const auto status = static_cast<hiprtcResult>(std::stoi(take_field(answer)));
  program.log = take_field(answer);
  program.lowered_names.resize(program.expressions.size());
  for (std::string& name : program.lowered_names) name = take_field(answer);
  program.code = answer;
  return status;
}

// Does `work` if `handle` is a program and the call's other arguments are valid.
template <typename Work>
hiprtcResult with_program(hiprtcProgram handle, bool is_input_valid, Work work) {
  if (!is_input_valid) return HIPRTC_ERROR_INVALID_INPUT;
  Program* program = Programs::all().find(handle);
  return program ? work(*program) : HIPRTC_ERROR_INVALID_PROGRAM;
}

hiprtcResult answer_size(hiprtcProgram handle, std::string Program::* part, size_t* bytes) {
  return with_program(handle, bytes, [&](const Program& program) {
    *bytes = (program.*part).size();
    return HIPRTC_SUCCESS;
  });
}

// Unlike NVRTC, hipRTC ends neither part with a null byte.
hiprtcResult answer_bytes(hiprtcProgram handle, std::string Program::* part, char* where) {
  return with_program(handle, where, [&](const Program& program) {
    std::ranges::copy(program.*part, where);
    return HIPRTC_SUCCESS;
  });
}

}  // namespace

// The generated stubs call this.
int refuse_call(const char* symbol) {
  record_fault({kNotEmulated, std::string("hipRTC's function ") + symbol + " is not emulated"});
  return HIPRTC_ERROR_INTERNAL_ERROR;
}

}  // namespace emulator::hiprtc

using namespace emulator::hiprtc;

extern "C" {

// Every release gives these numbers, whatever its version of HIP.
hiprtcResult hiprtcVersion(int* major, int* minor) {
  if (!major || !minor) return HIPRTC_ERROR_INVALID_INPUT;
  *major = 9;
  *minor = 0;
  return HIPRTC_SUCCESS;
}

const char* hiprtcGetErrorString(hiprtcResult result) {
  // In the order of their numbers.
  constexpr const char* kNames[] = {
      "HIPRTC_SUCCESS",
      "HIPRTC_ERROR_OUT_OF_MEMORY",
      "HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
      "HIPRTC_ERROR_INVALID_INPUT",
      "HIPRTC_ERROR_INVALID_PROGRAM",
      "HIPRTC_ERROR_INVALID_OPTION",
      "HIPRTC_ERROR_COMPILATION",
      "HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
      "HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
      "HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
      "HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
      "HIPRTC_ERROR_INTERNAL_ERROR",
  };
  if (result == HIPRTC_ERROR_LINKING) return "HIPRTC_ERROR_LINKING";
  return static_cast<size_t>(result) < std::size(kNames) ? kNames[result] : nullptr;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* handle, const char* source, const char* name,
                                 int count, Strings headers, Strings header_names) {
  if (!handle) return HIPRTC_ERROR_INVALID_PROGRAM;
  if (!has_text(source) || count < 0 || (count && !(headers && header_names))) {
    return HIPRTC_ERROR_INVALID_INPUT;
  }
  Program program{{has_text(name) ? name : "source", source}};
  for (int index = 0; index < count; ++index) {
    if (!has_text(headers[index]) || !has_text(header_names[index])) {
      return HIPRTC_ERROR_INVALID_INPUT;
    }
    program.headers.push_back({header_names[index], headers[index]});
  }
  *handle = Programs::all().add<hiprtcProgram>(program);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* handle) {
  if (!handle) return HIPRTC_ERROR_INVALID_INPUT;
  return !*handle || Programs::all().remove(*handle) ? HIPRTC_SUCCESS
                                                     : HIPRTC_ERROR_INVALID_PROGRAM;
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram handle, const char* expression) {
  return with_program(handle, has_text(expression), [&](Program& program) {
    program.expressions.push_back(expression);
    return HIPRTC_SUCCESS;
  });
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram handle, int count, Strings options) {
  const bool is_valid =
      count == 0 || (count > 0 && options && !std::count(options, options + count, nullptr));
  return with_program(handle, is_valid, [&](Program& program) {
    return compile(program, std::vector<std::string>(options, options + count));
  });
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram handle, const char* expression,
                                  const char** lowered) {
  return with_program(handle, expression && lowered, [&](const Program& program) {
    const auto& all = program.expressions;
    const size_t index =
        std::ranges::find(all, without_ampersand(expression), without_ampersand) - all.begin();
    if (index >= program.lowered_names.size() || program.lowered_names[index].empty()) {
      return HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
    }
    *lowered = program.lowered_names[index].c_str();
    return HIPRTC_SUCCESS;
  });
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram handle, size_t* bytes) {
  return answer_size(handle, &Program::log, bytes);
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram handle, char* log) {
  return answer_bytes(handle, &Program::log, log);
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram handle, size_t* bytes) {
  return answer_size(handle, &Program::code, bytes);
}

hiprtcResult hiprtcGetCode(hiprtcProgram handle, char* code) {
  return answer_bytes(handle, &Program::code, code);
}

}  // extern "C"
