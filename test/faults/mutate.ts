/** Stand for JSON text that `JSON.stringify` cannot write. */
const SPELLINGS = {
  '"$infinite"': '1e999',
  '"$deep"': `${'['.repeat(20_000)}${']'.repeat(20_000)}`,
  '"$proto"': '{"__proto__":{"role":"tool","content":1}}',
};

const ODD = [
  ...[null, true, false, 0, -1, 0.5, 2 ** 53, 1e300, -1e300, [], {}, [null], [[]], [{}]],
  ...['', ' ', '\0', '\ud800', 'a\udfff', '😀', '\u2028', '__proto__', 'constructor', 'toString', 'tool', 'assistant'],
  ...['{', '{"a":', '(a+)+$', '(', '#', '1/0', 'Error', 'Oslo', `call_${'a'.repeat(24)}0`, 'x'.repeat(70_000)],
  ...Object.keys(SPELLINGS).map((text) => JSON.parse(text)),
  { toString: 1, valueOf: 1 },
  [{ toString: 1, valueOf: 1 }],
  { $ref: '#' },
  { length: 1e9 },
];
const KEYS = [
  '__proto__',
  'constructor',
  'toString',
  '',
  '\ud800',
  'type',
  '$ref',
  'pattern',
  'enum',
  'items',
  'error',
];
const FIELDS = [
  'tool_choice',
  'format',
  'response_format',
  'n',
  'stop',
  'text',
  'allOf',
  'default',
  'multipleOf',
  'Role',
];

/** A copy of `value` with a few members dropped, doubled, added, swapped or replaced by something odd. */
export function mutate(random, value) {
  const root = { value: structuredClone(value) };
  for (let left = 1 + random.below(3); left > 0; left--) {
    const all = places(root);
    const [parent, key] = random.pick(all);
    const [otherParent, otherKey] = random.pick(all);
    const put = (name, member) =>
      Object.defineProperty(parent, name, { value: structuredClone(member), enumerable: true, configurable: true });
    const move = parent === root ? 0 : random.below(8);
    if (move < 4) put(key, random.pick(ODD));
    else if (move === 4) put(key, otherParent[otherKey]);
    else if (move === 5) delete parent[key];
    else if (Array.isArray(parent)) parent.push(structuredClone(parent[key]));
    else put(random.pick(move === 6 ? KEYS : FIELDS), random.pick(ODD));
  }
  return root.value;
}

function places(parent) {
  if (typeof parent !== 'object' || parent === null) return [];
  return Object.keys(parent).flatMap((key) => [[parent, key], ...places(parent[key])]);
}

export function spell(value) {
  return (JSON.stringify(value) ?? '').replace(/"\$[a-z]+"/g, (text) => SPELLINGS[text] ?? text);
}

/** The bytes of `text`, now and then cut short or with one of them changed. */
export function garble(random, text) {
  const bytes = Buffer.from(text);
  if (random.chance(0.08)) bytes[random.below(bytes.length)] = random.pick([0, 0x0a, 0x22, 0x5c, 0x80, 0xed, 0xff]);
  return random.chance(0.04) ? bytes.subarray(0, random.below(bytes.length)) : bytes;
}
