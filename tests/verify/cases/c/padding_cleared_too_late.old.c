// verdict: unknown
// reason: padding
#include <string.h>

struct s {
    char c;
    int i;
};
void send(struct s *);

void f(void) {
    struct s s;
    memset(&s, 0, sizeof s);
    send(&s);
    memset(&s, 0, sizeof s);
}
