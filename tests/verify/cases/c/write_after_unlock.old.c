// verdict: unknown
// reason: may write memory
void lock(void), unlock(void);
int shared;
void f(void) {
    lock();
    shared = 1;
    unlock();
}
