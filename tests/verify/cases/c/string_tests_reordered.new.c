int strcmp(const char *, const char *);
int f(const char *word) {
    if (strcmp(word, "off") == 0) return 0;
    return strcmp(word, "on") == 0 ? 1 : -1;
}
