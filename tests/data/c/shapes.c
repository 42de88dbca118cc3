/* More shapes of C. The test compiles this file with clang, and gets the right answers from cc's build.
   Each u32 name(u32 a, u32 b) is defined for all inputs and ends quickly. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

#define INLINE static inline __attribute__((always_inline))
#define FOLD(x) ((u32)(x) ^ (u32)((u64)(x) >> 32))
#define EACH_OF_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_OF_24(f) EACH_OF_8(f, 1) EACH_OF_8(f, 2) EACH_OF_8(f, 3)

INLINE u64 join(u32 a, u32 b) { return (u64)a << 32 | b; }
INLINE u32 float_bits(float x) { union { float x; u32 bits; } u = {x}; return u.bits; }
INLINE u32 double_bits(double x) { union { double x; u64 bits; } u = {x}; return FOLD(u.bits); }

/* Register pressure */

u32 many_integers(u32 a, u32 b) {
#define START(n) u32 v##n = a * n + (b >> n % 7);
#define STEP(n) v##n = v##n * 5 + carry; carry ^= v##n >> 3;
#define SUM(n) carry = carry * 31 + v##n;
  u32 carry = b;
  EACH_OF_24(START)
  for (u32 i = 0; i <= a % 3; i++) { EACH_OF_24(STEP) }
  EACH_OF_24(SUM)
  return carry;
}

u32 many_wide_integers(u32 a, u32 b) {
#define START_WIDE(n) u64 v##n = join(a + n, b * n);
#define STEP_WIDE(n) v##n += carry << (v##n & 7); carry ^= v##n >> (carry & 15);
  u64 carry = a;
  EACH_OF_24(START_WIDE)
  for (u32 i = 0; i <= b % 2; i++) { EACH_OF_24(STEP_WIDE) }
  EACH_OF_24(SUM)
  return FOLD(carry);
}

u32 many_doubles(u32 a, u32 b) {
#define START_DOUBLE(n) double v##n = (double)(a % 1000) * n - b;
#define STEP_DOUBLE(n) v##n = v##n * 0.75 + carry; carry = carry * 0.125 - v##n * 0.5;
#define SUM_DOUBLE(n) carry += v##n;
  double carry = 1.5;
  EACH_OF_24(START_DOUBLE)
  for (u32 i = 0; i <= b % 3; i++) { EACH_OF_24(STEP_DOUBLE) }
  EACH_OF_24(SUM_DOUBLE)
  return double_bits(carry);
}

u32 many_bytes_and_divisions(u32 a, u32 b) {
#define START_BYTE(n) u8 v##n = (a >> n % 25) + b * n;
#define STEP_BYTE(n) v##n = v##n < (u8)carry ? v##n + 1 : v##n ^ carry; carry += v##n;
  u32 carry = a ^ b;
  EACH_OF_24(START_BYTE)
  for (u32 i = 0; i <= b % 2; i++) { EACH_OF_24(STEP_BYTE) carry += carry / (v10 | 1) + carry % (v37 | 1); }
  EACH_OF_24(SUM)
  return carry;
}

/* Control flow */

u32 swapping_phis(u32 a, u32 b) {
  u32 x = a, y = b, z = 7;
  for (u32 i = 0; i < b % 11; i++) { u32 t = x; x = y; y = z; z = t; }
  return x + 3 * y + 5 * z;
}

u32 fibonacci(u32 a, u32 b) {
  u64 x = a, y = 1;
  for (u32 i = b % 13; i; i--) { u64 t = x + y; x = y; y = t; }
  return FOLD(x);
}

u32 dense_switch(u32 a, u32 b) {
  switch (a % 9) {
  case 0: return 17; case 1: return 4; case 2: return 99; case 3: return 1000;
  case 4: return 3; case 6: return 81; case 7: return 2;
  }
  return b;
}

u32 sparse_switch(u32 a, u32 b) {
  switch ((int)a) {
  case -1: b += 3; /* fall through */
  case 27: b *= 5; break;
  case -2147483647 - 1: return b >> 1;
  case 100: case 4095: case 6: b ^= 0x55; break;
  default: b = ~b;
  }
  return b + 1;
}

u32 wide_switch(u32 a, u32 b) {
  switch (join(a, b)) {
  case 0: return 5;
  case 0x100000001ull: return a + 8;
  case 0xffffffffffffffffull: return b - 8;
  case 0x640000001bull: return 11;
  }
  return a - b;
}

u32 nested_exits(u32 a, u32 b) {
  u32 n = 0;
  for (u32 i = 0; i < 4; i++) {
    for (u32 j = 0; j < 4; j++) {
      if (a >> (i * 4 + j) & 1) continue;
      if (++n == b % 9) goto done;
      if (j > b % 5) break;
    }
    n += 16;
  }
  n = ~n;
done:
  return n;
}

#ifndef __AMDGCN__ /* which refuses a loop with two ways in */
u32 jump_into_loop(u32 a, u32 b) {
  u32 n = b % 5;
  if (a & 1) goto middle;
  do { a = a * 3 + 1; middle: a ^= a >> 2; } while (n--);
  return a;
}
#endif

u32 booleans(u32 a, u32 b) {
  _Bool seen = 0, odd = a & 1, flags[3] = {a > b, a == b, (int)a < 0};
  for (u32 i = 0; i < b % 6; i++) { seen |= (a >> i & 3) == 2; odd ^= seen && flags[i % 3]; }
  return seen + 2 * odd + 4 * (flags[b % 3] || !b);
}

/* Integers */

u32 sum_of_squares(u32 a, u32 b) { /* clang finds a formula, in i33 */
  u32 sum = b;
  for (u32 i = 0; i < a % 20; i++) sum += i * i;
  return sum;
}

u32 signed_division(u32 a, u32 b) {
  int x = (int)a, y = (int)b >> 4 | 2;
  y += y == -1;
  y += y == 0;
  return (u32)(x / y) + (u32)(x % y) * 3 + (u32)(x / 8) + (u32)(x % 16) + (u32)(x / -7) + (u32)(x % 1000);
}

u32 wide_division(u32 a, u32 b) {
  u64 x = join(a, b) / (b | 1ull) + join(b, a) % 1000003;
  return FOLD(x);
}

u32 wide_signed(u32 a, u32 b) {
  i64 x = (i64)(int)a * (int)b, y = (i64)join(b, a) >> (a & 63);
  return FOLD(x < y ? x / 10 : y) + (x >= -5);
}

u32 narrow_types(u32 a, u32 b) {
  u8 x = a; u16 y = b; signed char s = a >> 8; short t = b >> 16;
  x *= x + 3; y -= y >> 3; s >>= b & 7; t /= 3;
  return x / (u8)(b | 1) + y % (u16)(a | 1) + (u32)(s * t) + (x > s);
}

u32 min_max_abs(u32 a, u32 b) {
  int x = (int)a >> 1, y = (int)b;
  u64 p = join(a, b), q = join(b, a), least = p < q ? p : q;
  return (u32)(x < 0 ? -x : x) + (a > b ? a : b) * 3 + (u32)(x < y ? x : y) * 5 + FOLD(least) + (a > b) - (a < b);
}

u32 count_bits(u32 a, u32 b) {
  u64 x = join(a, b);
  u32 narrow = __builtin_popcount(a) + 33 * (a ? __builtin_clz(a) : 32) + 1089 * (b ? __builtin_ctz(b) : 32);
  return narrow << 16 ^ (__builtin_popcountll(x) + 65 * __builtin_clzll(x | 1) + 4225 * __builtin_ffsll(x));
}

u32 swap_bytes(u32 a, u32 b) {
  u64 x = __builtin_bswap64(join(a, b) + 1);
  return __builtin_bswap32(a) + __builtin_bswap16(b) + (u32)(x >> 24);
}

u32 funnels(u32 a, u32 b) {
  u64 x = join(a, b); u8 c = a; u16 h = b;
  x = x >> (a & 63) | x << (-a & 63);
  c = c << (b & 7) | c >> (-b & 7);
  h = h << 5 | h >> 11;
  return FOLD(x) + c + h + (a << 7 | b >> 25);
}

#ifdef __clang__
#define ADD_SAT(x, y, low, high) __builtin_elementwise_add_sat(x, y)
#define SUB_SAT(x, y, low, high) __builtin_elementwise_sub_sat(x, y)
#define ASSUME(truth) __builtin_assume(truth)
#else
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define ADD_SAT(x, y, low, high) CLAMP((i64)(x) + (y), low, high)
#define SUB_SAT(x, y, low, high) CLAMP((i64)(x) - (y), low, high)
#define ASSUME(truth)
#endif

u32 saturating(u32 a, u32 b) {
  u32 plain = (u32)ADD_SAT(a, b, 0, 0xffffffffll) * 3 + (u32)SUB_SAT(a, b, 0, 0xffffffffll);
  u32 up = ADD_SAT((int)a, (int)b, -0x80000000ll, 0x7fffffffll);
  u32 down = SUB_SAT((int)a, (int)b, -0x80000000ll, 0x7fffffffll);
  int sum = (short)a + (short)b;
  return plain + up * 5 + down * 7 + (u16)(sum < -32768 ? -32768 : sum > 32767 ? 32767 : sum);
}

u32 overflows(u32 a, u32 b) {
  u32 x, y, z; int p, q, r;
  u32 flags = __builtin_add_overflow(a, b, &x) | __builtin_sub_overflow(a, b, &y) << 1 | __builtin_mul_overflow(a, b, &z) << 2;
  flags |= __builtin_add_overflow((int)a, (int)b, &p) << 3 | __builtin_sub_overflow((int)a, (int)b, &q) << 4;
  flags |= __builtin_mul_overflow((int)a, (int)b, &r) << 5;
  return flags ^ (x + y * 3 + z + (u32)p + (u32)q + (u32)r) << 6;
}

u32 wide_and_mixed_overflows(u32 a, u32 b) { /* mixing signs makes i33 */
  u64 x; i64 y; int z; short s;
  u32 flags = __builtin_mul_overflow(join(a, b), (u64)b, &x) | __builtin_mul_overflow((i64)join(b, a), (i64)(int)a, &y) << 1;
  flags |= __builtin_add_overflow(a, (int)b, &z) << 2 | __builtin_mul_overflow((short)a, (short)b, &s) << 3;
  return flags ^ (FOLD(x) + FOLD(y) + (u32)z + (u32)s) << 4;
}

u32 hints(u32 a, u32 b) {
  u32 x = a % 64;
  ASSUME(x < 64);
  if (x > 70) __builtin_unreachable();
  return __builtin_expect(b > x, 0) ? b - x : x;
}

/* Floating point */

u32 polynomial(u32 a, u32 b) {
  float x = (float)(int)a * 1e-6f, y = (float)b;
  return float_bits(((x * 0.5f + 1.25f) * x - 3.0f) * x + y) ^ float_bits(-__builtin_fabsf(x - y));
}

u32 conversions(u32 a, u32 b) {
  u64 x = join(a, b);
  double d = (double)x * 0.75, e = (double)(i64)x * 0.5;
  float f = (float)x * 0.5f, g = (float)(i64)x * 0.25f;
  u64 back = (u64)d + (u64)(i64)e + (u64)f + (u64)(i64)g;
  return FOLD(back) + (u32)(a * 0.9) + (u32)(int)((int)b * 0.3f) + (u8)(float)(u8)a + float_bits((float)d) + double_bits(g);
}

u32 compare_floats(u32 a, u32 b) { /* some inputs are NaNs */
  union { u32 bits; float value; } p = {a}, q = {b};
  float x = p.value, y = q.value;
  return (x < y) | (x <= y) << 1 | (x == y) << 2 | (x != y) << 3 | !(x > y) << 4 | !(x >= y) << 5 |
         __builtin_isunordered(x, y) << 6 | __builtin_islessgreater(x, y) << 7 | (x != x) << 8;
}

u32 choose_doubles(u32 a, u32 b) {
  double x = (int)a * 0.5, y = b - 100.25, best = x > y ? x : y;
  for (u32 i = 0; i < a % 4; i++) best = best < 1e6 ? best * -3 : __builtin_copysign(best - y, x);
  return double_bits(__builtin_fabs(best) + __builtin_fmin(x, y) - __builtin_fmax(x, 7.0));
}

#ifndef __AMDGCN__
u32 newton(u32 a, u32 b) {
  double x = a + 1.0;
  for (int i = 0; i < 5; i++) x = (x + (a + 1.0) / x) / 2;
  return double_bits(x) + float_bits((float)a / ((float)b + 3));
}
#endif

/* Memory */

struct record { u8 tag; u16 count; u64 total; float mean; u8 name[5]; };

u32 copy_structs(u32 a, u32 b) {
  struct record rows[3] = {{1, 2, 3, 4.5f, "abcd"}, {a, b, join(a, b), 0.5f, {b}}}, t;
  t = rows[a % 3]; rows[a % 3] = rows[b % 3]; rows[b % 3] = t;
  return rows[0].tag + rows[1].count + FOLD(rows[2].total) + float_bits(rows[1].mean) + rows[0].name[b % 5];
}

u32 bit_fields(u32 a, u32 b) {
  struct { u32 low : 3; int middle : 11; u64 wide : 33; u32 top : 1; } f = {a, (int)b >> 21, join(a, b), b};
  f.low += 5; f.wide >>= f.low; f.top ^= f.middle < 0;
  return f.low + (u32)f.middle + FOLD(f.wide) + f.top;
}

u32 packed_fields(u32 a, u32 b) {
  struct __attribute__((packed)) { u8 x; u32 y; u16 z; u64 w; } rows[2] = {{a, b, a, join(a, b)}, {b, a, b, 9}};
  rows[a & 1].y += rows[b & 1].z;
  return rows[0].y ^ rows[1].y * 3 ^ FOLD(rows[b & 1].w);
}

u32 move_bytes(u32 a, u32 b) {
  u8 text[24];
  __builtin_memset(text, a, sizeof text);
  __builtin_memcpy(text + a % 5, "the quick fox", 13);
  __builtin_memmove(text + b % 4, text + a % 7, 11);
  __builtin_memcpy(&a, text + b % 17, 4);
  return a;
}

u32 move_some_bytes(u32 a, u32 b) {
  u8 text[16] = "0123456789abcde", copy[16] = {0};
  __builtin_memmove(text + a % 4, text + b % 5, b % 9);
  __builtin_memset(text + 9, b, a % 7);
  __builtin_memcpy(copy, text, (a ^ b) % 17);
  return copy[1] | copy[4] << 8 | copy[9] << 16 | (u32)text[a % 16] << 24;
}

u32 histogram(u32 a, u32 b) {
  u32 counts[40] = {0};
  for (int i = 0; i < 6; i++) counts[(a >> 5 * i & 31) + (b >> i & 1)] += i + 1;
  return counts[0] + 10 * counts[1] + 100 * counts[31] + 1000 * counts[b % 40];
}

u32 matrix(u32 a, u32 b) {
  u32 m[3][3], trace = 0;
  for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) m[i][j] = (a >> i) + b * j;
  for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) trace += m[i][j] * m[j][(i + a) % 3];
  return trace;
}

u32 linked_list(u32 a, u32 b) {
  struct link { struct link *next; u32 value; } links[4], *head = 0;
  for (u32 i = 0; i < 4; i++) { links[i].value = a >> i; if (b >> i & 1) { links[i].next = head; head = links + i; } }
  u32 sum = head ? head - links : 9;
  for (; head; head = head->next) sum = sum * 7 + head->value;
  return sum;
}

u32 volatile_local(u32 a, u32 b) {
  volatile u32 x = a; volatile u8 bytes[2] = {b, b >> 8};
  x += bytes[0]; x ^= bytes[a & 1] << 4;
  return x;
}

typedef u32 u32x4 __attribute__((vector_size(16)));
typedef short i16x4 __attribute__((vector_size(8)));

u32 small_vectors(u32 a, u32 b) {
  u32x4 v = {a, b, a ^ b, 7}, w = __builtin_shufflevector(v, v * v, 5, 0, 7, 2);
  i16x4 h = __builtin_convertvector(w, i16x4) >> 2;
  v += (u32x4)(w > v) & w;
  v[a & 3] = b;
  return v[b & 3] + v[0] + (u32)h[a >> 1 & 3] + FOLD((u64)h);
}

/* Constant tables and global variables */

static const struct { short low; double scale; u8 digits[3]; } units[] = {{-4, 0.5, {1, 2, 3}}, {300, 1e3, {9}}, {7, -2.25, "ab"}};
static const char *const words[] = {"zero", "one", "two", &"thirty-three"[7]};
u16 primes[2][4] = {{2, 3, 5, 7}, {11, 13, 17, 19}};
u16 *favourite = &primes[1][2];
u64 total = 0x123456789;
static u8 scratch[6];

u32 table_of_structs(u32 a, u32 b) {
  return (u32)units[a % 3].low + double_bits(units[b % 3].scale) + units[a % 3].digits[b % 3];
}

u32 table_of_strings(u32 a, u32 b) {
  for (const char *at = words[a & 3]; *at; at++) b = b * 33 + *at;
  return b;
}

u32 constant_expressions(u32 a, u32 b) {
  const u16 *chosen = a & 1 ? &primes[0][3] : favourite;
  return *chosen + chosen[-(int)(b % 3)] * 20 + (u32)(chosen - primes[0]) * 400 + (chosen == &primes[1][2]);
}

u32 writes_globals(u32 a, u32 b) { /* and leaves them as they were */
  total += a; scratch[b % 6] = a; *favourite ^= b;
  u32 seen = FOLD(total) + scratch[a % 6] + primes[a & 1][2];
  total -= a; scratch[b % 6] = 0; *favourite ^= b;
  return seen;
}

/* Calls */

#ifdef __x86_64__
#define CALLED __attribute__((noinline))
struct pair { u32 x; double y; };
struct point { float x, y, z; };

CALLED u64 eleven(u8 a, short b, u32 c, u64 d, int e, u32 f, signed char g, u64 h, u16 i, int j, _Bool k) {
  return a + 3ull * b + 5ull * c + 7 * d + 11ull * e + 13ull * f + 17ull * g + 19 * h + 23ull * i + 29ull * j + k;
}
CALLED double mixed(double a, int b, float c, double d, double e, float f, double g, u64 h, double i, double j, float k, double l) {
  return a - b + c * d - e + f * g - h + i * j - k * l;
}
CALLED struct record grown(struct record r, u32 by) { r.total += by; r.name[by % 5] = r.tag++; return r; }
CALLED struct pair flipped(struct pair p) { return (struct pair){(u32)p.y, p.x}; }
CALLED struct point turned(struct point p) { return (struct point){p.y, p.z, -p.x}; }
CALLED u32 twice(u32 x) { return 2 * x; }
CALLED u32 square(u32 x) { return x * x; }
CALLED void fill(u32 *to, u32 count, u32 seed) { while (count--) *to++ = seed *= 3; }
CALLED u32 ackermann(u32 m, u32 n) { return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1); }

u32 many_arguments(u32 a, u32 b) {
  u64 x = eleven(a, b, a, join(a, b), b, 6, a, join(b, a), b, -10, a > b);
  return FOLD(x) + double_bits(mixed(a, b, 1.5f, b, 2, a, 0.25, x, b, -1, a, 3));
}

u32 structs_by_value(u32 a, u32 b) {
  struct record r = {a, b, join(b, a), 1, "name"}, s = grown(grown(r, a), b);
  struct pair p = flipped((struct pair){a, b});
  struct point q = turned((struct point){a, b, 3});
  return FOLD(s.total) + s.tag + r.tag + s.name[1] + p.x + double_bits(p.y) + float_bits(q.x + q.y * q.z);
}

u32 live_across_calls(u32 a, u32 b) {
#define STEP_CALL(n) v##n += twice(carry); carry ^= v##n; scale += carry & 3;
  u32 carry = b; double scale = a;
  EACH_OF_24(START) EACH_OF_24(STEP_CALL) EACH_OF_24(SUM)
  return carry + double_bits(scale);
}

u32 function_pointers(u32 a, u32 b) {
  static u32 (*const table[])(u32) = {twice, square, twice};
  return table[a % 3](b) + (b & 1 ? square : twice)(a);
}

u32 recursion(u32 a, u32 b) { return ackermann(a % 3, b % 3); }

u32 variable_and_aligned_arrays(u32 a, u32 b) {
  _Alignas(64) u32 fixed[3];
  fill(fixed, 3, b);
  for (u32 n = 1; n < a % 4 + 2; n++) { u32 some[n]; fill(some, n, a); b += some[n - 1]; }
  return b + fixed[2] + (u64)fixed % 64;
}
#endif
