export interface DiffLine {
  sign: ' ' | '-' | '+';
  text: string;
}

/** Past this many pairs of lines, the changed middle is shown as removed and then added. */
const MAX_PAIRS = 1_000_000;

/** Every line of both texts, in order: nothing is left out of what a person approves. */
export function diffLines(before: string, after: string): DiffLine[] {
  const [old, next] = [lines(before), lines(after)];
  const shorter = Math.min(old.length, next.length);
  let head = 0;
  while (head < shorter && old[head] === next[head]) head++;
  let tail = 0;
  while (head + tail < shorter && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return [
    ...signed(' ', old.slice(0, head)),
    ...align(old.slice(head, old.length - tail), next.slice(head, next.length - tail)),
    ...signed(' ', old.slice(old.length - tail)),
  ];
}

/** By the longest common subsequence. */
function align(old: string[], next: string[]): DiffLine[] {
  const aligned: DiffLine[] = [];
  let [i, j] = [0, 0];
  if (old.length * next.length <= MAX_PAIRS) {
    const width = next.length + 1;
    const table = new Uint16Array((old.length + 1) * width);
    const common = (a: number, b: number) => table[a * width + b] ?? 0;
    for (let a = old.length - 1; a >= 0; a--) {
      for (let b = next.length - 1; b >= 0; b--) {
        table[a * width + b] =
          old[a] === next[b] ? common(a + 1, b + 1) + 1 : Math.max(common(a + 1, b), common(a, b + 1));
      }
    }
    while (i < old.length && j < next.length) {
      const sign = old[i] === next[j] ? ' ' : common(i + 1, j) >= common(i, j + 1) ? '-' : '+';
      aligned.push({ sign, text: (sign === '+' ? next[j] : old[i]) ?? '' });
      if (sign !== '+') i++;
      if (sign !== '-') j++;
    }
  }
  return [...aligned, ...signed('-', old.slice(i)), ...signed('+', next.slice(j))];
}

function lines(text: string): string[] {
  return text === '' ? [] : text.split('\n');
}

function signed(sign: DiffLine['sign'], texts: string[]): DiffLine[] {
  return texts.map((text) => ({ sign, text }));
}
