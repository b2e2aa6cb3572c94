#include "link/pci/death_notice.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/pci/board.h"

/* Room for a private page, and then for the file's first huge page at an address that suits it. */
#define SPAN (2 * SLICE_UNIT + CHANNEL_PAGE)

/* It lies just before the mapping of the file, where no guest can reach it. */
struct death_notice {
    struct robust_list link;
    void *span;
};

static struct robust_list_head head = {
    .list = {&head.list}, .futex_offset = sizeof(struct death_notice) + LIFE_SIGN_OFFSET};

struct death_notice *death_notice_arrange(int fd, struct error *error)
{
    void *span = mmap(NULL, SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *boards = (void *)align_up((uintptr_t)span + CHANNEL_PAGE, SLICE_UNIT);
    /* Only the kernel touches this mapping, so presence.h does not count it. */
    if (span == MAP_FAILED ||
        mmap(boards, SLICE_UNIT, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
            MAP_FAILED ||
        syscall(SYS_set_robust_list, &head, sizeof head) < 0) {
        fail(error, "cannot map it: %s. Check vgpud's limit on address space.", strerror(errno));
        if (span != MAP_FAILED)
            munmap(span, SPAN);
        return NULL;
    }
    madvise(boards, SLICE_UNIT, MADV_DONTFORK);
    struct death_notice *notice = (struct death_notice *)boards - 1;
    *notice = (struct death_notice){{head.list.next}, span};
    head.list.next = &notice->link;
    return notice;
}

void death_notice_cancel(struct death_notice *notice)
{
    if (!notice)
        return;
    struct robust_list *before = &head.list;
    while (before->next != &notice->link)
        before = before->next;
    before->next = notice->link.next;
    munmap(notice->span, SPAN);
}
