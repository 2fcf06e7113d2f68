import { randomFillSync } from 'node:crypto';

const ALPHABET = Buffer.from('abcdefghijklmnopqrstuvwxyz234567');
const pool = Buffer.alloc(4096);
let used = pool.length;

/** Unguessable lower-case letters and digits, five bits each. */
export function randomId(length: number): string {
  if (used + length > pool.length) {
    randomFillSync(pool);
    for (let i = 0; i < pool.length; i++) pool[i] = ALPHABET[(pool[i] as number) & 31] as number;
    used = 0;
  }
  used += length;
  return pool.toString('latin1', used - length, used);
}
