import { createRequire } from 'node:module';
import type { Format } from 'ajv';

/** Longer text fits no checked format: some of the library's expressions backtrack. */
const MAX_LENGTH = 4096;

let formats: Record<string, Format> | undefined;

/** The test for a `format`, or undefined if the name is unknown. Values of another type pass, as the drafts say. */
export function formatTest(name: string): ((value: string | number) => boolean) | undefined {
  formats ??= createRequire(import.meta.url)('ajv-formats/dist/formats.js').fullFormats as Record<string, Format>;
  if (!Object.hasOwn(formats, name)) return undefined;
  const format = formats[name];
  if (format === true) return () => true;
  const { type = 'string', validate } = (
    typeof format === 'object' && 'validate' in format ? format : { validate: format }
  ) as { type?: string; validate: RegExp | ((value: string | number) => boolean) };
  return (value) => {
    if (typeof value !== type) return true;
    if (name !== 'byte' && `${value}`.length > MAX_LENGTH) return false;
    return validate instanceof RegExp ? `${value}`.search(validate) >= 0 : validate(value);
  };
}

/** For the formats whose name does not tell a model what is missing, which is most often the time zone. */
const EXAMPLES = new Map([
  ['date-time', '2030-01-31T09:00:00Z'],
  ['time', '09:00:00Z'],
  ['date', '2030-01-31'],
  ['duration', 'PT1H30M'],
]);

export function formatWords(name: string): string {
  return EXAMPLES.has(name) ? `${name} (as in ${EXAMPLES.get(name)})` : name;
}
