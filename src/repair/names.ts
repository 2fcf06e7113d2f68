const MAX_LENGTH = 300;
const NAMESPACE = /^(?:functions?|tools?|default_api)[.:/]/i;
/** A special token and all after it, an ordinal, or empty parentheses. */
const SUFFIX = /(?:<\|.*|\[ARGS\]|:\d+|\(\))$/s;

/**
 * The offered tool that `name` can only mean, if there is one. Decoration, capitals and the way words are joined may
 * differ. A letter may not: `lock_gate` is not `unlock_gate`.
 */
export function offeredName(name: string, toolNames: readonly string[]): string | undefined {
  if (toolNames.includes(name)) return name;
  if (name.length > MAX_LENGTH) return undefined;
  const trimmed = name.replace(SUFFIX, '').trim();
  const bare = trimmed.replace(NAMESPACE, '');
  return [trimmed, bare].find((each) => toolNames.includes(each)) ?? sameWords([trimmed, bare], toolNames);
}

/** The only one of `names` that has the same words as one of `spellings`. */
export function sameWords(spellings: readonly string[], names: readonly string[]): string | undefined {
  const lower = spellings.map((spelling) => spelling.toLowerCase());
  const joined = spellings.map(words);
  const found = names.filter((name) => lower.includes(name.toLowerCase()) || joined.includes(words(name)));
  return found.length === 1 ? found[0] : undefined;
}

function words(name: string): string {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Za-z\d])[-_. ](?=[A-Za-z\d])/g, '_').toLowerCase();
}
