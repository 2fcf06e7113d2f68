export type Environment = Readonly<Record<string, string | undefined>>;

const VARIABLE = /\$(\$?)\{([A-Za-z_]\w{0,127})(?::-([^{}\n]{0,1024}))?\}/g;

/** Hides the braces of variables from the YAML parser, so that `{ key: ${KEY} }` reads as meant. Offsets are kept. */
export function hideBraces(text: string): string {
  return text.replace(VARIABLE, (variable) => variable.replace('{', '\ue000').replace('}', '\ue001'));
}

export function restoreBraces(text: string): string {
  return text.replace(/\$\ue000([^\ue000\ue001]*)\ue001/g, '$${$1}');
}

/** Replaces `${NAME}` and `${NAME:-default}`; `$${NAME}` is the text `${NAME}`. An empty variable counts as unset. */
export function substitute(written: string, env: Environment, onUnset: (name: string) => void): string {
  return written.replace(VARIABLE, (variable, escaped: string, name: string, fallback: string | undefined) => {
    if (escaped) return variable.slice(1);
    const value = (Object.hasOwn(env, name) && env[name]) || fallback;
    if (value === undefined) onUnset(name);
    return value ?? '';
  });
}

/** How to write `text` so that `substitute` gives it back. */
export function escapeVariables(text: string): string {
  return text.replace(VARIABLE, (variable) => `$${variable}`);
}

/** The number or boolean that a value spells, if it was written as one variable and nothing else. */
export function typed(written: string, value: string): string | number | boolean {
  if (written.match(VARIABLE)?.[0] !== written) return value;
  if (value === 'true' || value === 'false') return value === 'true';
  return /^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(value) ? Number(value) : value;
}
