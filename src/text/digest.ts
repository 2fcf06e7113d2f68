import { hash } from 'node:crypto';

/** A 132-bit fingerprint that is safe in a store key. */
export function digest(data: string | Buffer): string {
  return hash('sha256', data, 'base64url').slice(0, 22);
}
