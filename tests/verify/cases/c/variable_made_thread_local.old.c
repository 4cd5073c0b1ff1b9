// verdict: unknown
// reason: `thread_local` on one side
int v = 1;
