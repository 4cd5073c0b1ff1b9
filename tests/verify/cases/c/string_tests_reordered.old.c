// verdict: proved
int strcmp(const char *, const char *);
int f(const char *word) {
    if (strcmp(word, "on") == 0) return 1;
    return strcmp(word, "off") == 0 ? 0 : -1;
}
