// verdict: unknown
// reason: does not follow
void lock(void), unlock(void);
int shared;
void f(void) {
    lock();
    shared = 1;
    unlock();
}
