/* Intrusive lists whose empty head and unlisted link are all zeros. */
#ifndef PICKET_MALLOC_LIST_H
#define PICKET_MALLOC_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list_link {
    struct list_link *next;
    struct list_link **from; /* the pointer that leads here; NULL when on no list */
} list_link;

#define LIST_ITEM(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

static inline bool is_listed(const list_link *link) {
    return link->from != NULL;
}

static inline void list_push(list_link **head, list_link *link) {
    link->next = *head;
    link->from = head;
    if (*head != NULL) {
        (*head)->from = &link->next;
    }
    *head = link;
}

/* Does nothing to a link that is on no list. */
static inline void list_remove(list_link *link) {
    if (is_listed(link)) {
        *link->from = link->next;
        if (link->next != NULL) {
            link->next->from = link->from;
        }
        link->from = NULL;
    }
}

/* Puts a link on the list, or takes it off, unless that is so already. */
static inline void list_set_member(list_link **head, list_link *link, bool member) {
    if (!member) {
        list_remove(link);
    } else if (!is_listed(link)) {
        list_push(head, link);
    }
}

#endif
