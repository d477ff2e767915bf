/* The kernel's fields that the hooks read. libbpf finds their offsets in the running kernel. */
#pragma once

#include <linux/types.h>

#define RELOCATED __attribute__((preserve_access_index))

struct upid {
    int nr;
} RELOCATED;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} RELOCATED;

struct inode {
    unsigned long i_ino;
    long long i_size;
    struct super_block *i_sb;
} RELOCATED;

struct super_block {
    __u32 s_dev;
} RELOCATED;

struct qstr {
    const unsigned char *name;
} RELOCATED;

struct dentry {
    struct qstr d_name;
    struct dentry *d_parent;
    struct inode *d_inode;
} RELOCATED;

struct path {
    struct dentry *dentry;
} RELOCATED;

struct file {
    struct path f_path;
    struct inode *f_inode;
} RELOCATED;

struct fdtable {
    struct file **fd;
} RELOCATED;

struct files_struct {
    struct fdtable *fdt;
} RELOCATED;

struct vm_area_struct {
    struct file *vm_file;
} RELOCATED;

struct mm_struct {
    struct file *exe_file;
    unsigned long start_code;
} RELOCATED;

struct task_struct {
    unsigned int flags;
    int exit_code;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct files_struct *files;
} RELOCATED;

/* These have one layout on every kernel. */
struct signal_information {
    int number, error, code;
    __u64 address;
};

struct task_iteration {
    void *meta;
    struct task_struct *task;
};
