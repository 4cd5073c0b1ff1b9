int f(unsigned char *p) { return (p[0] & 127) << 24; }
