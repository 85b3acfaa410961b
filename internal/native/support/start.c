/* Starts a loaded program, in a process made to look as if Go had never run in it.
 *
 * Go's threads have to end. While they live they take signals that the program
 * has blocked, and keep the process alive after the program's last thread. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "machine.h"

/* Ignored by default, so one that arrives late does no harm. */
#define STOP_SIGNAL SIGURG

struct step {
	int (*function)(int, char **, char **);
	uintptr_t checked; /* a result other than 0 is the exit status */
	void (**fini)(void);
};

/* The lists end with 0. */
struct program {
	const struct step *steps;
	intptr_t argc;
	char **argv, **envp;
	const intptr_t *close;
	const char *go_name; /* of the threads to end; null keeps them */
	uintptr_t bare;      /* the process did not start in the C library */
};

extern char __libc_single_threaded __attribute__((weak));
int __cxa_atexit(void (*)(void *), void *, void *);
int __libc_start_main(int (*)(int, char **, char **), int, char **, void (*)(void), void (*)(void), void (*)(void), void *);

static const struct program *program;
static const struct step *step;

static uintptr_t go_code, go_code_size;

static int is_go(uintptr_t address) { return address - go_code < go_code_size; }

static int find_go_code(struct dl_phdr_info *executable, size_t size UNUSED, void *unused UNUSED)
{
	for (const ElfW(Phdr) *s = executable->dlpi_phdr; s < executable->dlpi_phdr + executable->dlpi_phnum; s++) {
		if (s->p_type == PT_LOAD && s->p_flags & PF_X) {
			go_code = executable->dlpi_addr + s->p_vaddr;
			go_code_size = s->p_memsz;
		}
	}
	return 1;
}

static void end_this_thread(int signal UNUSED, siginfo_t *info UNUSED, void *context)
{
	/* In the C library it might hold a lock; it will be asked again. */
	if (is_go(PC((ucontext_t *)context)))
		pthread_exit(0);
}

enum thread { GONE, GO, OTHER };

static enum thread classify(int tasks, const char *id)
{
	char stat[1024];
	snprintf(stat, sizeof stat, "%s/stat", id);
	int fd = openat(tasks, stat, O_RDONLY | O_CLOEXEC);
	ssize_t size = read(fd, stat, sizeof stat - 1);
	close(fd);
	if (size <= 0)
		return GONE;
	stat[size] = 0;
	char *name = strchr(stat, '('), *state = strrchr(stat, ')');
	if (!name || !state)
		return OTHER;
	*state = 0;
	state += 2;
	if (*state == 'Z' || *state == 'X')
		return GONE;
	char *blocked = state;
	for (int field = 3; field < 32 && blocked; field++)
		blocked = strchr(blocked + 1, ' ');
	if (!blocked || strcmp(name + 1, program->go_name) != 0)
		return OTHER;
	/* An emulator's own threads have Go's name too, but sleep with all signals blocked. */
	return *state == 'S' && strtoul(blocked, 0, 10) >> (STOP_SIGNAL - 1) & 1 ? OTHER : GO;
}

/* Counts the other threads by kind, and asks Go's to end. */
static void sweep(int tasks, int count[3])
{
	_Alignas(struct dirent64) char entries[4096];
	long self = syscall(SYS_gettid), size;
	lseek(tasks, 0, SEEK_SET);
	while ((size = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0) {
		for (struct dirent64 *e = (void *)entries; (char *)e < entries + size; e = (void *)((char *)e + e->d_reclen)) {
			long id = strtol(e->d_name, 0, 10);
			if (id == 0 || id == self)
				continue;
			enum thread kind = classify(tasks, e->d_name);
			count[kind]++;
			if (kind == GO)
				syscall(SYS_tgkill, getpid(), id, STOP_SIGNAL);
		}
	}
}

static void end_go_threads(void)
{
	int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (tasks < 0)
		return;
	struct sigaction stop = {.sa_sigaction = end_this_thread, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART}, old;
	sigaction(STOP_SIGNAL, &stop, &old);
	/* A listing can miss a thread while others end, so it must be clean twice. */
	for (int tries = 0, clean = 0; clean < 2 && tries < 20000; tries++) {
		int count[3] = {0};
		sweep(tasks, count);
		clean = count[GO] ? 0 : clean + 1;
		if (count[GO] && tries < 100)
			sched_yield();
		else if (count[GO])
			nanosleep(&(struct timespec){.tv_nsec = 100000}, 0);
		/* This lets malloc and std::shared_ptr skip their locks, as in a fresh process. */
		if (clean == 2 && !count[OTHER] && &__libc_single_threaded)
			__libc_single_threaded = 1;
	}
	sigaction(STOP_SIGNAL, &old, 0);
	close(tasks);
	for (const intptr_t *fd = program->close; *fd; fd++)
		close(*fd);
}

static void restore_signals(void)
{
	for (int signal = 1; signal < 65; signal++) {
		struct sigaction action;
		if (sigaction(signal, 0, &action) == 0 && is_go((uintptr_t)action.sa_handler))
			sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, 0);
	}
}

static void run_destructors(void *unused UNUSED)
{
	for (void (**fini)(void) = step->fini; *fini; fini++)
		(*fini)();
}

/* What the system's loader does at exit, in a process that started in the C library. */
static void finalise_libraries(void)
{
	for (const struct link_map *library = _r_debug.r_map->l_next; library; library = library->l_next) {
		uintptr_t array = 0, size = 0, fini = 0;
		for (const ElfW(Dyn) *d = library->l_ld; d->d_tag != DT_NULL; d++) {
			array = d->d_tag == DT_FINI_ARRAY ? d->d_un.d_ptr : array;
			size = d->d_tag == DT_FINI_ARRAYSZ ? d->d_un.d_val : size;
			fini = d->d_tag == DT_FINI ? d->d_un.d_ptr : fini;
		}
		for (size /= sizeof(void *); size; size--)
			((void (**)(void))(library->l_addr + array))[size - 1]();
		if (fini)
			((void (*)(void))(library->l_addr + fini))();
	}
}

static void no_constructors(void) {}

static int take_steps(int argc, char **argv, char **envp UNUSED)
{
	__cxa_atexit(run_destructors, 0, 0);
	errno = 0;
	for (step = program->steps; step->function; step++) {
		int status = step->function(argc, argv, environ);
		if (step->checked && status != 0)
			return status;
	}
	return 0;
}

void tenon_start_program(const struct program *p)
{
	program = p;
	dl_iterate_phdr(find_go_code, 0);
	if (p->go_name)
		end_go_threads();
	restore_signals();
	environ = p->envp;
	program_invocation_name = p->argv[0];
	program_invocation_short_name = basename(p->argv[0]);
	__asm__ volatile(".cfi_undefined " RETURN_COLUMN); /* backtraces end here */
	/* Only this gives the main thread somewhere for pthread_exit to unwind to. */
	__libc_start_main(take_steps, p->argc, p->argv, no_constructors, 0, p->bare ? finalise_libraries : 0, &p);
}
