void lock(void), unlock(void);
int shared;
void f(void) {
    lock();
    shared = 1;
    unlock();
    int kept = shared;
    shared = 99;
    shared = kept;
}
