/* The functions of lesson 12. rv32-functions.ll is this file after
   clang --target=riscv32-unknown-elf -march=rv32im -O1 -fno-discard-value-names -S -emit-llvm,
   without attributes and metadata. */
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned char u8;

u32 blend(u32 a, u32 b) { return (a + b) * (a ^ b) - (a & b); }

u32 next_field(u32 a, u32 b) { return (a >> 4 & 255) + b + 1; }

u32 hash(u32 a, u32 b) { return (a ^ b >> 15) * 2654435761u; }

struct pixel { signed char dx; u8 shade; short depth; int total; };
void accumulate(struct pixel *p) { p->total += p->dx * p->depth; p->shade ^= 1; }

u32 between(int a, int b) { return (a >= b) + (a - b != 3); }

u32 gcd(u32 a, u32 b) {
  while (b) { u32 t = a % b; a = b; b = t; }
  return a;
}

u32 collatz(u32 a, u32 b) {
  u32 n = a % 1000 + 1, steps = 0;
  while (n != 1 && steps < b % 200) { n = n & 1 ? 3 * n + 1 : n / 2; steps++; }
  return steps ^ n;
}

u32 crc32_word(u32 a, u32 b) {
  u32 crc = ~a ^ b;
  for (int i = 0; i < 32; i++) crc = crc >> 1 ^ (0xEDB88320u & -(crc & 1));
  return ~crc;
}

u32 mix64(u32 a, u32 b) {
  u64 x = (u64)a << 32 | b;
  x ^= x >> 31; x *= 0x7fb5d329728ea185ull; x ^= x >> 27;
  return (u32)(x >> (b & 31));
}

u32 rotate_and_clamp(u32 a, u32 b) {
  int v = (int)(a << (b & 31) | a >> (-b & 31));
  return v < -1000 ? -1000 : v > 70000 ? 70000 : v;
}

u32 sort_bytes(u32 a, u32 b) {
  u8 v[8];
  for (int i = 0; i < 4; i++) { v[i] = a >> 8 * i; v[i + 4] = b >> 8 * i; }
  for (int i = 1; i < 8; i++)
    for (int j = i; j > 0 && v[j - 1] > v[j]; j--) { u8 t = v[j]; v[j] = v[j - 1]; v[j - 1] = t; }
  return v[1] | v[3] << 8 | v[4] << 16 | (u32)v[6] << 24;
}

u32 days_in_month(u32 a, u32 b) {
  static const u8 days[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  u32 month = a % 12;
  return days[month] + (month == 1 && b % 4 == 0 && (b % 100 != 0 || b % 400 == 0));
}

u32 tiny_vm(u32 a, u32 b) {
  u32 acc = b;
  for (; a; a >>= 3)
    switch (a & 7) {
    case 0: acc += 7; break;
    case 1: acc ^= acc << 3; break;
    case 2: if (acc & 1) continue; acc >>= 1; break;
    case 5: if (acc % 5 == 0) return acc; /* fall through */
    default: acc = acc * 3 - b;
    }
  return ~acc;
}

u32 find_pair(u32 a, u32 b) {
  for (u32 i = 1; i < 12; i++)
    for (u32 j = i; j < 12; j++) {
      if (i * j == a % 128) return i << 8 | j;
      if (i + j > b % 24) break;
    }
  return 0;
}

u32 signed_narrow(u32 a, u32 b) {
  short s = (short)a; signed char c = (signed char)b;
  return (u32)(s / 7 + (c >> 2) + s % (c | 1) + (s < c));
}

u32 triangle(u32 a, u32 b) {
  u32 sum = b;
  for (u32 i = 0; i < a % 100; i++) sum += i;
  return sum;
}
