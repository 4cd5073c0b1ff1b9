// verdict: unknown
// reason: order of `q->head` and `q->tail`
struct queue { _Atomic int head, tail; };

int is_empty(struct queue *q) {
    int head = q->head;
    return head == q->tail;
}
