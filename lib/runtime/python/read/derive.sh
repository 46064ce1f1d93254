#!/bin/sh
# Prints the rows of layouts.inc, from the headers of the CPythons that are named.
#   derive.sh /usr/include/python3.11 PREFIX/include/python3.14t ... >layouts.inc
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/row.c" <<'END'
#define Py_BUILD_CORE 1
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define VALUE(name, value) printf("    .%s = %d,\n", #name, (int)(value))
#define FIELD(name, type, member) VALUE(at[name], offsetof(type, member))
#if PY_MINOR_VERSION >= 13
#define TOLD(name, type, member, told) VALUE(told_at[name], offsetof(_Py_DebugOffsets, told))
#else
#define TOLD(name, type, member, told) FIELD(name, type, member)
#endif
#define BIT(name, member) \
    do { \
        PyASCIIObject text = {0}; \
        unsigned bits; \
        text.state.member = 1; \
        memcpy(&bits, &text.state, sizeof bits); \
        VALUE(name, __builtin_ctz(bits)); \
    } while (0)

int main(void)
{
    puts("{");
    VALUE(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
    VALUE(free_threaded, 1);
#endif
    TOLD(RUNTIME_INTERPRETERS, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
    TOLD(INTERPRETER_NEXT, PyInterpreterState, next, interpreter_state.next);
    TOLD(THREAD_NEXT, PyThreadState, next, thread_state.next);
    TOLD(THREAD_INTERPRETER, PyThreadState, interp, thread_state.interp);
    TOLD(THREAD_ID, PyThreadState, thread_id, thread_state.thread_id);
    TOLD(OBJECT_TYPE, PyObject, ob_type, pyobject.ob_type);
    TOLD(TYPE_NAME, PyTypeObject, tp_name, type_object.tp_name);
    TOLD(TYPE_FLAGS, PyTypeObject, tp_flags, type_object.tp_flags);
    FIELD(TYPE_MEMBERS, PyTypeObject, tp_members);
    TOLD(CODE_FILE, PyCodeObject, co_filename, code_object.filename);
    TOLD(CODE_NAME, PyCodeObject, co_name, code_object.name);
    TOLD(CODE_FIRST_LINE, PyCodeObject, co_firstlineno, code_object.firstlineno);
    TOLD(TEXT_LENGTH, PyASCIIObject, length, unicode_object.length);
    TOLD(TEXT_STATE, PyASCIIObject, state, unicode_object.state);
    FIELD(TEXT_HASH, PyASCIIObject, hash);
    VALUE(at[TEXT_ASCII], sizeof(PyASCIIObject));
    VALUE(at[TEXT_WIDE], sizeof(PyCompactUnicodeObject));
    TOLD(BYTES_SIZE, PyVarObject, ob_size, bytes_object.ob_size);
    TOLD(BYTES_DATA, PyBytesObject, ob_sval, bytes_object.ob_sval);
    BIT(kind_bit, kind);
    BIT(compact_bit, compact);
    BIT(ascii_bit, ascii);
    VALUE(lock_size, sizeof(struct _gil_runtime_state));
#if PY_MINOR_VERSION >= 12
    TOLD(INTERPRETER_LOCK, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#else
    FIELD(RUNTIME_LOCK, _PyRuntimeState, ceval.gil);
#endif
#if PY_MINOR_VERSION >= 11
    TOLD(INTERPRETER_THREADS, PyInterpreterState, threads.head, interpreter_state.threads_head);
    TOLD(FRAME_PREVIOUS, _PyInterpreterFrame, previous, interpreter_frame.previous);
    TOLD(FRAME_CODE, _PyInterpreterFrame, f_code, interpreter_frame.executable);
    TOLD(FRAME_INSTRUCTION, _PyInterpreterFrame, prev_instr, interpreter_frame.instr_ptr);
    TOLD(CODE_QUALIFIED, PyCodeObject, co_qualname, code_object.qualname);
    TOLD(CODE_LINES, PyCodeObject, co_linetable, code_object.linetable);
    TOLD(CODE_INSTRUCTIONS, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
#else
    FIELD(INTERPRETER_THREADS, PyInterpreterState, tstate_head);
    FIELD(THREAD_FRAME, PyThreadState, frame);
    FIELD(FRAME_PREVIOUS, PyFrameObject, f_back);
    FIELD(FRAME_CODE, PyFrameObject, f_code);
    FIELD(FRAME_INSTRUCTION, PyFrameObject, f_lasti);
    FIELD(CODE_QUALIFIED, PyCodeObject, co_name);
#endif
#if PY_MINOR_VERSION == 9
    FIELD(CODE_LINES, PyCodeObject, co_lnotab);
#elif PY_MINOR_VERSION == 10
    FIELD(CODE_LINES, PyCodeObject, co_linetable);
#elif PY_MINOR_VERSION <= 12
    FIELD(THREAD_CFRAME, PyThreadState, cframe);
    FIELD(CFRAME_FRAME, _PyCFrame, current_frame);
    FIELD(CFRAME_PREVIOUS, _PyCFrame, previous);
#else
    TOLD(THREAD_FRAME, PyThreadState, current_frame, thread_state.current_frame);
    VALUE(told_free_threaded_at, offsetof(_Py_DebugOffsets, free_threaded));
#endif
#if PY_MINOR_VERSION == 11
    FIELD(FRAME_ENTRY, _PyInterpreterFrame, is_entry);
    VALUE(entry_least, 1);
#elif PY_MINOR_VERSION >= 12
    TOLD(FRAME_ENTRY, _PyInterpreterFrame, owner, interpreter_frame.owner);
    VALUE(entry_least, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
    puts("},");
}
END

echo "/* Made by derive.sh from CPython's headers. */"
for headers; do
    "${CC:-cc}" -w -I"$headers" -I"$headers/internal" -o "$work/row" "$work/row.c"
    "$work/row" | tr -s ' \n' ' ' | fold -s -w 100 | sed 's/ $//'
    echo
done
