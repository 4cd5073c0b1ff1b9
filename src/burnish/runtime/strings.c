/* The C library's commonest routines, which a bare-metal link compiles with hardening and takes in place of its own.

   All are weak, so a program's own definition stands. They are built without builtins, or LLVM would call them here. */

typedef __SIZE_TYPE__ size_t;
typedef unsigned char byte;
typedef size_t __attribute__((may_alias)) word;

#define ROUTINE __attribute__((weak))
#define INLINE __attribute__((always_inline)) static inline

/* The end of the whole words at `at`, or `at` itself unless it and `other` are aligned. */
INLINE const byte *end_of_words(const byte *at, const void *other, size_t size) {
  return ((size_t)at | (size_t)other) % sizeof(word) ? at : at + (size & -sizeof(word));
}

ROUTINE void *memcpy(void *target, const void *source, size_t size) {
  byte *to = target;
  const byte *from = source, *end = from + size;
  for (const byte *words = end_of_words(from, to, size); from != words; from += sizeof(word), to += sizeof(word))
    *(word *)to = *(const word *)from;
  while (from != end) *to++ = *from++;
  return target;
}

ROUTINE void *memmove(void *target, const void *source, size_t size) {
  byte *to = target;
  const byte *from = source;
  if ((size_t)to - (size_t)from >= size && (size_t)from - (size_t)to >= size) return memcpy(to, from, size);
  if (to < from)
    while (size--) *to++ = *from++;
  else
    while (size--) to[size] = from[size];
  return target;
}

ROUTINE void *memset(void *target, int value, size_t size) {
  byte *to = target, *end = to + size;
  for (const byte *words = end_of_words(to, to, size); to != words; to += sizeof(word))
    *(word *)to = (byte)value * ((word)-1 / 255);
  while (to != end) *to++ = value;
  return target;
}

ROUTINE int memcmp(const void *left, const void *right, size_t size) {
  const byte *a = left, *b = right, *end = a + size;
  for (const byte *words = end_of_words(a, b, size); a != words && *(const word *)a == *(const word *)b;)
    a += sizeof(word), b += sizeof(word);
  for (; a != end; a++, b++)
    if (*a != *b) return *a - *b;
  return 0;
}

ROUTINE int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

ROUTINE void *memchr(const void *source, int value, size_t size) {
  for (const byte *at = source; size--; at++)
    if (*at == (byte)value) return (void *)at;
  return 0;
}

ROUTINE size_t strlen(const char *text) {
  const char *at = text;
  while (*at) at++;
  return at - text;
}

ROUTINE size_t strnlen(const char *text, size_t most) {
  size_t length = 0;
  while (length != most && text[length]) length++;
  return length;
}

ROUTINE int strcmp(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return (byte)*a - (byte)*b;
}

ROUTINE int strncmp(const char *a, const char *b, size_t most) {
  for (; most--; a++, b++)
    if (!*a || *a != *b) return (byte)*a - (byte)*b;
  return 0;
}

ROUTINE char *strchr(const char *text, int value) {
  for (; *text != (char)value; text++)
    if (!*text) return 0;
  return (char *)text;
}

ROUTINE char *strcpy(char *target, const char *source) {
  for (char *to = target; (*to++ = *source++);) {}
  return target;
}

ROUTINE char *strncpy(char *target, const char *source, size_t size) {
  for (char *to = target; size--; to++) source += (*to = *source) != 0;
  return target;
}

#ifdef __ARM_EABI__
/* What LLVM calls on Arm. Each has two more names, for aligned addresses. */
#define ALIGNED(name, parameters)                                    \
  ROUTINE void name##4 parameters __attribute__((alias(#name)));     \
  ROUTINE void name##8 parameters __attribute__((alias(#name)));     \
  ROUTINE void name parameters

ALIGNED(__aeabi_memcpy, (void *to, const void *from, size_t size)) { memcpy(to, from, size); }
ALIGNED(__aeabi_memmove, (void *to, const void *from, size_t size)) { memmove(to, from, size); }
ALIGNED(__aeabi_memset, (void *to, size_t size, int value)) { memset(to, value, size); }
ALIGNED(__aeabi_memclr, (void *to, size_t size)) { memset(to, 0, size); }
#endif
