#include <string.h>

struct s {
    char c;
    int i;
};
void send(struct s *);

void f(void) {
    struct s s = {0};
    send(&s);
    memset(&s, 0, sizeof s);
}
