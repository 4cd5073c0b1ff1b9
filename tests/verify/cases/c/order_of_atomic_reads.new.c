struct queue { _Atomic int head, tail; };

int is_empty(struct queue *q) {
    return q->head == q->tail;
}
