/* The few fields of the kernel's types that the BPF program reads. libbpf finds their offsets in
 * the running kernel's BTF by name, so order and completeness do not matter. */
#pragma once

#include <linux/bpf.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

enum {
    PF_EXITING = 0x4,
    PF_KTHREAD = 0x200000,
};

struct upid {
    int nr;
    void *ns;
} KERNEL_TYPE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct mm_struct {
    unsigned long start_code;
    unsigned long end_code;
    unsigned long start_stack;
} KERNEL_TYPE;

struct signal_struct {
    struct {
        int counter;
    } live;
} KERNEL_TYPE;

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    void *stack;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
} KERNEL_TYPE;

/* Before Linux 5.14. */
struct task_struct___old {
    long state;
} KERNEL_TYPE;

struct pt_regs {
} KERNEL_TYPE;

struct bpf_iter_meta {
    struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
} KERNEL_TYPE;
