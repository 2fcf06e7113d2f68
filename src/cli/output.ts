import { visible } from '../text/visible.ts';

// All that the operator's commands print goes through here, so text from a model cannot steer the terminal.

/** Prints lines. A line break within one is spelt out like any other control character. */
export function print(lines: string[], stream: NodeJS.WriteStream = process.stdout): void {
  stream.write(lines.map((line) => `${visible(line)}\n`).join(''));
}

/** JSON that parses to `value`, with every hidden character as an escape. */
export function inertJson(value: unknown, indent = 2): string {
  const spell = (character: string) =>
    visible(character) === character
      ? character
      : character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return JSON.stringify(value, null, indent).replace(/[^\n -~]/gu, spell);
}

export function printJson(value: unknown, indent?: number): void {
  process.stdout.write(`${inertJson(value, indent)}\n`);
}

/** Prints `value` under `--json`, else the lines. */
export function report(options: { json?: boolean }, value: unknown, lines: string[]): void {
  if (options.json) printJson(value);
  else print(lines);
}

export function table(header: string[], rows: string[][]): string[] {
  const cells = [header, ...rows].map((row) => row.map(visible));
  const widths = header.map((_, i) => cells.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
