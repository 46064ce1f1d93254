#!/bin/sh
# Prints the rows of layouts.inc, for the Rubies that are named.
#   derive.sh /usr/bin/ruby PREFIX/bin/ruby ... >layouts.inc
# Ruby installs no headers for its VM. So an extension looks, inside a running Ruby, for the places
# that hold values which the public interface gives it.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/probe.c" <<'END'
#include <pthread.h>
#include <ruby.h>
#include <ruby/version.h>
#include <unistd.h>

#include "fixed.h"

#define VALUE_OF(name, value) printf(" .%s = %ld,", #name, (long)(value))
#define SAME(one, other) ((one) == (other) || (rb_fatal("%s is not %s", #one, #other), 0))
/* The first offset below `limit` at which the condition holds. */
#define FIND(limit, condition) \
    ({ long at = 0; while (at < (limit) && !(condition)) at += 8; \
       if (at >= (limit)) rb_fatal("nowhere is %s", #condition); at; })

static int ends[2];
static VALUE outer_frame;

static VALUE peek(VALUE address)
{
    VALUE word = 0;
    if (write(ends[1], (void *)address, 8) == 8)
        read(ends[0], &word, 8);
    return word;
}

static long offset_of(VALUE value, VALUE in, long limit)
{
    for (long at = 0; at < limit; at += 8)
        if (peek(in + at) == value)
            return at;
    return -1;
}

static int is_context(VALUE context, VALUE thread)
{
    VALUE stack = peek(context + CONTEXT_STACK), words = peek(context + CONTEXT_WORDS);
    return words < 1 << 24 && peek(context + CONTEXT_FRAME) - stack < 8 * words &&
           offset_of(thread, context, 128) >= 0;
}

static VALUE own_thread(void) { return (VALUE)DATA_PTR(rb_thread_current()); }
static long context_at(VALUE thread) { return FIND(128, is_context(peek(thread + at), thread)); }
static VALUE own_frame(void) { return peek(peek(own_thread() + context_at(own_thread())) + CONTEXT_FRAME); }
static VALUE mark(VALUE self) { return outer_frame = own_frame(), Qnil; }

/* What an object of RubyVM::InstructionSequence wraps, in place or behind a pointer. */
static int wraps(VALUE wrapper, VALUE iseq)
{
    return offset_of(iseq, wrapper, 48) >= 0 || peek(peek(wrapper + 32)) == iseq;
}

static void print_threads(VALUE waiter, VALUE sleeper)
{
    VALUE thread = own_thread(), self = (VALUE)pthread_self();
    long vm = FIND(64, offset_of(thread, peek(thread + at), 128) >= 0 && at >= 32 &&
                       RB_TYPE_P(peek(peek(thread + at)), T_DATA) &&
                       strcmp(rb_obj_classname(peek(peek(thread + at))), "RubyVM") == 0);
    VALUE_OF(thread_vm, vm);
    VALUE_OF(vm_main_thread, offset_of(thread, peek(thread + vm), 128));
    VALUE_OF(thread_context, context_at(thread));
    VALUE_OF(context_thread, offset_of(thread, peek(thread + context_at(thread)), 128));
    printf("\n");
    long native = 0, id = offset_of(self, thread, 128);
    if (id < 0)
        native = FIND(64, at >= 32 && (id = offset_of(self, peek(thread + at), 64)) >= 0);
    VALUE_OF(thread_native, native);
    VALUE_OF(native_id, id);
    /* We hold the lock, so the waiter comes to be alone in its queue. */
    usleep(50000);
    VALUE_OF(thread_queue, FIND(512, at && peek(sleeper + at) == sleeper + at &&
                                     peek(waiter + at) != waiter + at &&
                                     peek(peek(waiter + at)) == waiter + at));
}

/* The entry that the index gives for the caller's position must have the caller's line. */
static void print_lines(VALUE body, long position)
{
    for (long lines = 0; lines < 192; lines += 8) {
        for (long index = lines + 8; index <= lines + 24; index += 8) {
            VALUE ranks = peek(peek(body + index) + position / RANKS_PER_WORD * 8);
            long rank = ranks >> position % RANKS_PER_WORD * RANK_BITS & ((1 << RANK_BITS) - 1);
            VALUE entry = peek(body + lines) + (rank - 1) * LINE_ENTRY_SIZE;
            if (rank > 1 && (int)peek(entry) == rb_sourceline() &&
                (int)peek(peek(body + lines)) < rb_sourceline() &&
                (peek(peek(body + index)) & ((1 << RANK_BITS) - 1)) == 1) {
                VALUE_OF(body_lines, lines);
                VALUE_OF(body_line_index, index);
                return;
            }
        }
    }
    rb_fatal("no table of lines was found");
}

static VALUE probe(VALUE self, VALUE wrapper, VALUE label, VALUE path, VALUE waiter, VALUE sleeper)
{
    VALUE frame = own_frame(), size = outer_frame - frame, caller = frame + size;
    VALUE iseq = peek(caller + FRAME_ISEQ), locals = peek(frame + FRAME_ENVIRONMENT);
    VALUE outer_locals = peek(caller + FRAME_ENVIRONMENT);
    SAME(wraps(wrapper, iseq), 1);
    SAME(peek(locals) & MAGIC_MASK, MAGIC_C_FUNCTION);
    SAME(peek(locals) & (FRAME_IS_C | FRAME_FINISHES), FRAME_IS_C);
    SAME(peek(outer_locals) & (FRAME_IS_C | FRAME_FINISHES), FRAME_FINISHES);
    SAME(peek(peek(locals + ENVIRONMENT_METHOD) + METHOD_ID), rb_intern("probe"));
    VALUE context = peek(own_thread() + context_at(own_thread()));
    VALUE outermost = peek(context + CONTEXT_STACK) + 8 * peek(context + CONTEXT_WORDS) - size;
    SAME(peek(peek(outermost + FRAME_ENVIRONMENT)) & MAGIC_MASK, MAGIC_DUMMY);
    SAME(rb_intern("+"), '+');
    SAME(FL_FREEZE, IS_FROZEN) && SAME(RARRAY_EMBED_LEN_SHIFT, ARRAY_LENGTH_SHIFT);
    SAME(T_STRING, TYPE_STRING) && SAME(T_ARRAY, TYPE_ARRAY) && SAME(T_IMEMO, TYPE_INTERNAL);
    SAME(RSTRING_NOEMBED, STRING_IS_APART) && SAME(RARRAY_EMBED_FLAG, ARRAY_IS_EMBEDDED);
    SAME(offsetof(struct RString, as.heap.ptr), STRING_POINTER);
    SAME(offsetof(struct RArray, as.heap.ptr), ARRAY_POINTER);
    SAME(offsetof(struct RArray, as.heap.len), ARRAY_LENGTH);
    SAME(offsetof(struct RArray, as.ary), ARRAY_EMBEDDED);

    printf("{");
    VALUE_OF(major, RUBY_API_VERSION_MAJOR);
    VALUE_OF(minor, RUBY_API_VERSION_MINOR);
    VALUE_OF(frame_size, size);
    long body = FIND(40, offset_of(label, peek(iseq + at), 128) >= 0);
    VALUE in = peek(iseq + body);
    VALUE_OF(iseq_body, body);
    long code = FIND(32, peek(caller + FRAME_PC) - peek(in + at) < 4096);
    long position = (peek(caller + FRAME_PC) - peek(in + code)) / 8 - 1;
    SAME((unsigned)peek(in + BODY_CODE_WORDS) - position < 8, 1);
    VALUE_OF(body_code, code);
    printf("\n");
    print_lines(in, position);
    printf("\n");
    /* In a block the label differs from the method's. */
    VALUE_OF(body_label, offset_of(label, in, 128));
    VALUE_OF(body_path, FIND(128, peek(in + at) == path ||
                                  offset_of(path, peek(in + at), 32) == ARRAY_EMBEDDED));
    VALUE text = (rb_str_new)("short", 5);
    VALUE_OF(string_embedded, RSTRING_PTR(text) - (char *)text);
#if RUBY_API_VERSION_CODE < 30200
    VALUE_OF(string_length_shift, RSTRING_EMBED_LEN_SHIFT);
#else
    SAME(peek(text + STRING_LENGTH), 5);
#endif
    printf("\n");
    print_threads((VALUE)DATA_PTR(waiter), (VALUE)DATA_PTR(sleeper));
    puts("},");
    return Qnil;
}

void Init_probe(void)
{
    pipe(ends);
    rb_define_global_function("mark", mark, 0);
    rb_define_global_function("probe", probe, 5);
}
END

cat >"$work/probe.rb" <<'END'
require_relative 'probe.so'
SLEEPER = Thread.new { sleep }
WAITER = Thread.new { loop { Thread.pass } }
Thread.pass until SLEEPER.stop?
code = nil
BLOCK = proc do
  label = code.label
  probe(code, label, code.path, WAITER, SLEEPER)
end
code = RubyVM::InstructionSequence.of(BLOCK)
# Each call puts one frame on the stack, and then the block and `probe` one each.
def marked = mark
marked
catch(&BLOCK)
END

echo "/* Made by derive.sh from the behaviour of each Ruby. */"
for ruby; do
    headers=$("$ruby" -e 'print RbConfig::CONFIG["rubyhdrdir"]')
    machine=$("$ruby" -e 'print RbConfig::CONFIG["rubyarchhdrdir"]')
    "${CC:-cc}" -w -shared -fPIC -I"$headers" -I"$machine" -iquote "$(dirname "$0")" \
        -o "$work/probe.so" "$work/probe.c"
    "$ruby" "$work/probe.rb"
done
