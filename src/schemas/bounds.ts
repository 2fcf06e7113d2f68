import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { countCharacters } from '../text/length.ts';
import { plural } from '../text/plural.ts';

/** A limit on a number, or on the size of a string, an array or an object. */
interface Bound {
  /** What is measured, or undefined for a value that the bound does not concern. */
  measure(value: Json): number | undefined;
  holds(measured: number, limit: number, schema: JsonObject): boolean;
  /** Completes "must be …". */
  words(limit: number, schema: JsonObject): string;
}

const number = (value: Json) => (typeof value === 'number' ? value : undefined);
const items = (value: Json) => (Array.isArray(value) ? value.length : undefined);
const keys = (value: Json) => (isObject(value) ? Object.keys(value).length : undefined);
const characters = (value: Json) => (typeof value === 'string' ? countCharacters(value) : undefined);

function size(measure: Bound['measure'], side: 'least' | 'most', unit: string): Bound {
  return {
    measure,
    holds: (measured, limit) => (side === 'least' ? measured >= limit : measured <= limit),
    words: (limit) => `at ${side} ${plural(limit, unit)} long`,
  };
}

/** Exact in the decimals as written, so 19.99 is a multiple of 0.01. */
function isMultiple(value: number, step: number): boolean {
  if (!(step > 0) || !Number.isFinite(step) || !Number.isFinite(value)) return true;
  const [valueDigits, valueExponent] = decimal(value);
  const [stepDigits, stepExponent] = decimal(step);
  const scale = (exponent: number) => 10n ** BigInt(exponent - Math.min(valueExponent, stepExponent));
  return (valueDigits * scale(valueExponent)) % (stepDigits * scale(stepExponent)) === 0n;
}

/** The digits and the power of ten of the shortest spelling of `value`. */
export function decimal(value: number): [digits: bigint, exponent: number] {
  const [mantissa = '', exponent] = Math.abs(value).toExponential().split('e');
  const digits = mantissa.replace('.', '');
  return [BigInt(digits), Number(exponent) - digits.length + 1];
}

/** Draft-04 writes an exclusive bound as a flag beside the bound, later drafts as a number. */
export const BOUNDS = new Map<string, Bound>(
  Object.entries<Bound>({
    minimum: {
      measure: number,
      holds: (value, limit, schema) => (schema.exclusiveMinimum === true ? value > limit : value >= limit),
      words: (limit, schema) => `${schema.exclusiveMinimum === true ? 'greater than' : 'at least'} ${limit}`,
    },
    maximum: {
      measure: number,
      holds: (value, limit, schema) => (schema.exclusiveMaximum === true ? value < limit : value <= limit),
      words: (limit, schema) => `${schema.exclusiveMaximum === true ? 'less than' : 'at most'} ${limit}`,
    },
    exclusiveMinimum: { measure: number, holds: (value, limit) => value > limit, words: (n) => `greater than ${n}` },
    exclusiveMaximum: { measure: number, holds: (value, limit) => value < limit, words: (n) => `less than ${n}` },
    multipleOf: { measure: number, holds: isMultiple, words: (step) => `a multiple of ${step}` },
    minLength: size(characters, 'least', 'character'),
    maxLength: size(characters, 'most', 'character'),
    minItems: size(items, 'least', 'item'),
    maxItems: size(items, 'most', 'item'),
    minProperties: size(keys, 'least', 'key'),
    maxProperties: size(keys, 'most', 'key'),
  }),
);
