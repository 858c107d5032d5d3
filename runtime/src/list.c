/* A doubly linked list whose links are members of its items. */

typedef struct list_link {
    struct list_link *next, **pointed_from;
} list_link;

static void list_push(list_link **list, list_link *item)
{
    item->next = *list;
    item->pointed_from = list;
    if (item->next)
        item->next->pointed_from = &item->next;
    *list = item;
}

static void list_remove(list_link *item)
{
    *item->pointed_from = item->next;
    if (item->next)
        item->next->pointed_from = item->pointed_from;
}
