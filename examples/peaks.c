// Three innermost loops that clang leaves scalar.
float levels[4096];

int loudest(int n, const float *samples) {
  float peak = 0;
  int place = -1;
  for (int i = 0; i < n; i++)
    if (samples[i] > peak) {
      peak = samples[i];
      place = i;
    }
  return place;
}

void mix(int n, float *a, float *b) {
  for (int i = 0; i < n; i++) {
    a[i] = b[i] * 3;
    b[i] = a[i] * a[i + 1];
  }
}

void amplify_until_clipped(int n, float *out) {
  for (int i = 0; i < n; i++) {
    if (levels[i] > 1)
      break;
    out[i] *= levels[i];
  }
}
