// Kernels that the pass `nests` changes. TABLE names the array of them, so that two builds can share one program.
#define KERNEL(name) __attribute__((noinline)) static void name(int n, int m, double *a, double *b, double *c)
#define EACH(i, n) for (int i = 0; i < (n); i++)

KERNEL(product) {
  EACH(i, n) EACH(j, m) {
    c[i * m + j] = 0;
    EACH(k, n) c[i * m + j] += a[i * n + k] * b[k * m + j];
  }
}
KERNEL(rows) {
  EACH(i, n) {
    double s = 0;
    EACH(k, m) s += a[i * m + k] * b[k];
    c[i] = s;
  }
}
KERNEL(columns) {
  EACH(j, m) {
    double s = 0;
    EACH(k, n) s += a[k * m + j];
    c[j] = s / n;
  }
}
KERNEL(triangle) {
  EACH(i, n) {
    c[i] = b[i];
    EACH(k, i) c[i] -= a[i * m + k] * c[k];
    c[i] /= a[i * m + i] + 99;
  }
}
KERNEL(polynomial) {
  EACH(i, n) {
    double s = 0;
    EACH(k, m) s = s * a[i] + b[k];
    c[i] = s;
  }
}
KERNEL(smoothing) {
  EACH(i, n) {
    double level = 0;
    EACH(k, m) c[i * m + k] = level += 0.25 * (a[i * m + k] - level);
  }
}
KERNEL(paths) {
  EACH(k, n) EACH(i, n) EACH(j, m) {
    double via = c[i * m + k] + c[k * m + j];
    c[i * m + j] = via < c[i * m + j] ? via : c[i * m + j];
  }
}
KERNEL(largest) {
  double most = a[0];
  EACH(i, n) most = a[i] > most ? a[i] : most;
  c[0] = most;
}
KERNEL(nearest) {
  double least = 9;
  int place = -1;
  EACH(i, n) if (a[i] < least) least = a[i], place = i;
  c[0] = place;
}
KERNEL(crossed) {
  EACH(i, n) {
    c[i] = a[i] * b[i];
    b[i + 9000] = c[i + 1] * a[i];
  }
}
KERNEL(wavefront) {
  EACH(i, n - 2) EACH(j, m - 2) {
    double *at = c + (i + 1) * m + j + 1;
    *at = (at[-1] + at[1] + at[-m] + at[m]) / 4.5 + a[j];
  }
}
KERNEL(checked) {
  EACH(i, n) {
    double s = 0;
    EACH(k, m) s += a[i * m + k] * b[k];
    if (s != s) __builtin_trap();
    c[i] = s;
  }
}
KERNEL(diffusion) {
  EACH(t, 10) {
    EACH(i, n - 2) EACH(j, m) b[(i + 1) * m + j] = (c[i * m + j] + c[(i + 2) * m + j]) / 2;
    EACH(i, n - 2) EACH(j, m) c[(i + 1) * m + j] = (b[i * m + j] + b[(i + 2) * m + j]) / 2;
  }
}

#define ROW(name) {#name, name}
const struct {
  const char *name;
  void (*run)(int, int, double *, double *, double *);
} TABLE[] = {ROW(product), ROW(rows),    ROW(columns), ROW(triangle), ROW(polynomial), ROW(smoothing),
             ROW(paths),   ROW(largest), ROW(nearest), ROW(crossed),  ROW(wavefront),  ROW(checked),
             ROW(diffusion), {0}};
