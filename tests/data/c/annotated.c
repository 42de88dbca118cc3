// Ordinary C that makes clang write many attributes, and metadata of several kinds.
__attribute__((visibility("hidden"))) int base = 20;
static const short squares[] = {0, 1, 4, 9};

__attribute__((cold, used)) static int kept(void) { return 1; }

__attribute__((weak, aligned(64))) int hook(int x) { return x; }

int through(_Bool *flag, int *restrict numbers) {
  numbers = __builtin_assume_aligned(numbers, 16);
  __builtin_nontemporal_store(1, numbers);
  return *flag + numbers[1];
}

int entry(int index) { return __builtin_expect(index < 4, 1) ? base + squares[index] : 0; }
